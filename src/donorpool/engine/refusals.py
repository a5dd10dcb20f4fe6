"""Why some records cannot be filled, in words."""

import numpy as np

from donorpool._util.arrays import Ints
from donorpool.classes.cells import CellTable
from donorpool.columns.column import as_text
from donorpool.engine.dealing import Dealt
from donorpool.engine.extrapolation import LowResponseGroup
from donorpool.engine.workspace import Workspace
from donorpool.errors import ExtrapolationError, NoDonorsError, RuleError, counted, listed, printable
from donorpool.hotdeck.matching import Matcher
from donorpool.spec.plan import Task

ALLOW_GAPS = 'empty and flagged with --allow-gaps (Python: allow="gaps")'


def record_place(workspace: Workspace, record: int) -> str:
    main = workspace.main
    if main.id is None:
        return main.place(record)
    name = as_text(main.stored(main.id).slice(record, 1).cast(str))[0]
    return f"{main.place(record)} ({printable(main.id)} {printable(name)})"


def no_donors(task: Task, table: CellTable, unserved: Ints) -> NoDonorsError:
    """`unserved` counts each cell's recipients without a pool."""
    within, cells = task.roles.within, np.flatnonzero(unserved)
    groups = table.crossed(within)[cells]
    sizes = np.bincount(groups, unserved[cells])
    largest, others = int(sizes.argmax()), np.count_nonzero(sizes) - 1
    group = table.describe(int(cells[groups == largest][0]), within)
    more = f" The same holds in {counted(int(others), 'other group')}." if others else ""
    return NoDonorsError(
        f"{listed(task.columns)} is missing for {counted(int(sizes[largest]), 'record')} with {group}, "
        f"and no such record can donate it.{more} Check the group's codes, or leave its gaps {ALLOW_GAPS}."
    )


def ruled_out(
    workspace: Workspace, names: list[str], dealt: Dealt, matcher: Matcher, stuck: Ints
) -> NoDonorsError:
    """The cause for the first of the `stuck` recipients, which lacks these columns."""
    who, donor_filter, donor_list = int(stuck[0]), matcher.donor_filter, dealt.donor_list
    cell = np.arange(dealt.placement.cells.size) == dealt.recipients.cells[who]
    group = dealt.widened(cell, np.inf)
    donors = donor_list.records[group.pools.members(donor_list, group.of_cell[cell])[0]]
    start = (
        f"In {record_place(workspace, int(dealt.recipients.records[who]))}, {listed(names)} cannot be filled"
    )
    more = f" The same befalls {counted(len(stuck) - 1, 'other record')}." if len(stuck) > 1 else ""
    asker = np.full(len(donors), who)
    if donor_filter is None or donor_filter.admits(asker, donors).any():
        return NoDonorsError(
            f"{start}: every donor that suits it has been used {counted(matcher.how.max_uses or 0, 'time')}."
            f"{more} Raise --max-uses, or leave such gaps {ALLOW_GAPS}."
        )
    if not donor_filter.only([]).admits(asker, donors).any():
        return NoDonorsError(
            f"{start}: no donor in its group reports all that it needs.{more} Fill the columns one by one, "
            f"or leave such gaps {ALLOW_GAPS}."
        )
    passed = {
        check.rule.text: donor_filter.only([check]).admits(asker, donors) for check in donor_filter.checks
    }
    alone = [text for text, kept in passed.items() if not kept.any()]
    rules = alone[:1] or [text for text, kept in passed.items() if not kept.all()]
    return RuleError(
        f"{start}: every donor would break the rule {' or '.join(map(sql, rules))}.{more} Check the record's "
        f"reported values and the rule, or leave such gaps {ALLOW_GAPS}."
    )


def sql(text: str) -> str:
    return f'"{printable(text)}"'


def extrapolation(task: Task, part: LowResponseGroup, own_donors: bool) -> ExtrapolationError:
    cause = "they were probably not asked" if own_donors else "the donors' files do not cover them"
    return ExtrapolationError(
        f"{listed(task.columns)} is reported by {part.respondents:,} of the {part.records:,} records "
        f"with {part.description}, against {part.rate_elsewhere:.0%} elsewhere, so {cause}. "
        "Limit the scope with --where, or fill them anyway with --allow-extrapolation "
        '(Python: where=, allow="extrapolation").'
    )
