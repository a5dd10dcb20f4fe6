"""Which of a table's columns a job may look at though it does not name them."""

from collections import Counter

from donorpool._util.names import as_names, name_key
from donorpool.io.table import Table
from donorpool.spec.job import Job


def readable_names(table: Table) -> list[str]:
    """The columns that can be called by name, which is not so if a name is blank or repeated."""
    uses = Counter(map(name_key, table.names))
    return [name for name in table.names if name.strip() and uses[name_key(name)] == 1]


def design_columns(table: Table, job: Job) -> list[str]:
    """The weight, the strata, the primary sampling units and the replicate weights."""
    replicates = job.design.replicate_names(table.names, job.weight) if job.design.replicates else []
    return [*as_names(job.weight), *job.design.names, *replicates]
