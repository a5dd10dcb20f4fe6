"""The command line. It mirrors the Python names and holds no statistics."""

import gc
import os
import signal
import sys

from donorpool.cli.console import show_progress
from donorpool.errors import DonorpoolError
lazy from donorpool.cli.app import program

# The garbage collector runs after this many new objects. A workbook is read as millions of objects, which it
# would scan again and again at Python's far lower default.
_OBJECTS_PER_COLLECTION = 200_000


def main() -> None:
    """Set up the process, run the command in `sys.argv`, and report any error without a traceback."""
    # Idle BLAS threads would spin on the cores that Polars needs. NumPy reads this when it is imported.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # The first use of `program` imports Polars, NumPy and Click. That makes many objects and no garbage, so
    # the garbage collector is off meanwhile, and is then told never to scan those objects.
    gc.disable()
    run_command = program.main
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    gc.enable()
    # A request to terminate becomes an exception, so that unfinished files are removed on the way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # After a failed write has been reported, a library's writer may fail again in its destructor.
    sys.unraisablehook = lambda _: None
    show_progress()
    try:
        run_command(prog_name="donorpool")
    except DonorpoolError as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit(
            "Error: the job does not fit in memory, and nothing was written. Name fewer columns, or split it."
        )
