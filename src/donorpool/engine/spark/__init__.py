"""One step of a job on a Spark cluster, with the same classes and donors as on one machine.

The records stay on the workers. The driver sees only frequency tables and samples, from which it builds
classes and donor pools with the code that runs on one machine. `job` gives the order of the work.
"""
