"""The errors that say why some records cannot be filled."""

import numpy as np

from donorpool._util.arrays import Ints
from donorpool.classes.cells import CellTable
from donorpool.columns.column import as_text
from donorpool.dataset.records import Records
from donorpool.engine.donor_filter import DonorFilter
from donorpool.engine.pooling import DonorPools
from donorpool.errors import NoDonorsError, RuleError, counted, listed, printable
from donorpool.spec.job import Job
from donorpool.spec.plan import ClassPlan

ALLOW_GAPS = 'empty and flagged with --allow-gaps (Python: allow="gaps")'


def record_place(records: Records, record: int) -> str:
    """A record's row and id, in words for a message."""
    if records.id is None:
        return records.place(record)
    name = as_text(records.ids(np.array([record])).cast(str))[0]
    return f"{records.place(record)} ({printable(records.id)} {printable(name)})"


def rule_text(text: str) -> str:
    return f'"{printable(text)}"'


def check_all_have_pools(job: Job, plan: ClassPlan, cells: CellTable, without_pool: Ints) -> None:
    """Stop if a recipient has no pool, unless the job allows gaps. `without_pool` counts them by cell."""
    if without_pool.any() and "gaps" not in job.allow:
        raise no_donors(plan, cells, without_pool)


def no_donors(plan: ClassPlan, cells: CellTable, unserved: Ints) -> NoDonorsError:
    """The error for `within` groups without a donor, given each cell's recipients that have no pool."""
    affected = np.flatnonzero(unserved)
    groups = cells.crossed(plan.within)[affected]
    sizes = np.bincount(groups, unserved[affected])
    largest = int(sizes.argmax())
    group = cells.describe(int(affected[groups == largest][0]), plan.within)
    others = int(np.count_nonzero(sizes)) - 1
    more = f" The same holds in {counted(others, 'other group')}." if others else ""
    return NoDonorsError(
        f"{listed(plan.columns)} is missing for {counted(int(sizes[largest]), 'record')} with {group}, "
        f"and no such record can donate it.{more} Check the group's codes, or leave its gaps {ALLOW_GAPS}."
    )


def ruled_out(
    records: Records,
    names: list[str],
    pools: DonorPools,
    donor_filter: DonorFilter | None,
    max_uses: int | None,
    unserved: Ints,
) -> NoDonorsError:
    """The error for recipients whose group has donors, none of whom they may take.

    It gives the cause for the first of the `unserved` recipients, which lacks the columns `names`.
    """
    first = int(unserved[0])
    its_cell = np.arange(pools.placement.cells.size) == pools.recipients.cells[first]
    whole_group = pools.widened(its_cell, np.inf)
    places, _ = whole_group.pools.members(pools.donor_list, whole_group.of_cell[its_cell])
    donors = pools.donor_list.records[places]
    recipient = np.full(len(donors), first)
    start = (
        f"In {record_place(records, int(pools.recipients.records[first]))}, {listed(names)} cannot be filled"
    )
    more = f" The same holds for {counted(len(unserved) - 1, 'other record')}." if len(unserved) > 1 else ""
    if donor_filter is None or donor_filter.admits(recipient, donors).any():
        return NoDonorsError(
            f"{start}: every donor that suits it has been used {counted(max_uses or 0, 'time')}."
            f"{more} Raise --max-uses, or leave such gaps {ALLOW_GAPS}."
        )
    if not donor_filter.with_rules([]).admits(recipient, donors).any():
        return NoDonorsError(
            f"{start}: no donor in its group reports all that it needs.{more} Fill the columns one by one, "
            f"or leave such gaps {ALLOW_GAPS}."
        )
    passes = {
        check.rule.text: donor_filter.with_rules([check]).admits(recipient, donors)
        for check in donor_filter.rule_checks
    }
    failed_by_all = [text for text, passed in passes.items() if not passed.any()]
    failed_by_some = [text for text, passed in passes.items() if not passed.all()]
    rules = " or ".join(map(rule_text, failed_by_all[:1] or failed_by_some))
    return RuleError(
        f"{start}: every donor would break the rule {rules}.{more} Check the record's "
        f"reported values and the rule, or leave such gaps {ALLOW_GAPS}."
    )
