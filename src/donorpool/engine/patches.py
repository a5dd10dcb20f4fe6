"""From fills to the changes that a table undergoes: the filled values, and the flags beside them."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from donorpool._util.arrays import Ints
from donorpool.dataset.dataset import Dataset
from donorpool.dataset.records import Records
from donorpool.engine.fills import DerivedFills, Fills, TargetFills
from donorpool.engine.values import donor_names, in_one_type
from donorpool.io.flags import donor_columns, earlier_imputations, flag_names, read_flag
from donorpool.io.patch import ColumnPatch, Patch, scatter
from donorpool.io.table import Table


def filled_patch(dataset: Dataset, fills: Fills, imputation: int = 1) -> Patch:
    """One imputation's values, with the flags and donors of each filled column."""
    patch = Patch()
    filled = fills.imputations[imputation - 1]
    for target in filled.targets:
        _add_target(patch, dataset, target, gaps_allowed="gaps" in fills.plan.job.allow)
    for derived in filled.derived:
        _add_derived(patch, dataset.main, derived)
    return patch


def release_patch(dataset: Dataset, fills: Fills, filled: Patch) -> Patch:
    """The same without the columns that name donors, whether this run or an earlier one made them."""
    table = dataset.main.table
    flags = [flag_names(table, name) for name in fills.plan.targets]
    added = [name for flag in flags for name in (flag.donor, flag.donor_file)]
    return filled.without([*donor_columns(table), *added])


def long_patches(dataset: Dataset, fills: Fills) -> Iterator[Patch]:
    """The patches of the long form: one that makes every gap null, then each imputation's values alone."""
    derived = [derivation.name for derivation in fills.plan.derivations]
    for number in range(1, len(fills.imputations) + 1):
        released = release_patch(dataset, fills, filled_patch(dataset, fills, number))
        new_columns = {name: column for name, column in released.flags.items() if name in derived}
        patch = Patch(released.fills, new_columns, released.dropped)
        if number == 1:
            yield _emptied(patch, dataset.main, fills.first.targets)
        yield patch


def _emptied(patch: Patch, records: Records, targets: tuple[TargetFills, ...]) -> Patch:
    """A patch that writes null wherever this one writes a value, and in the gaps left unfilled."""
    table = records.table
    gaps = {name: fill.rows for name, fill in patch.fills.items()}
    for fills in targets:
        name = table.require(fills.target.name)
        gaps[name] = np.union1d(gaps[name], records.rows(fills.recipients))
    nulls = {name: ColumnPatch(rows, table.column(name).clear(len(rows))) for name, rows in gaps.items()}
    new_columns: dict[str, pl.Series | ColumnPatch] = {
        name: column.clear(len(column)) for name, column in patch.whole_flags(table.height).items()
    }
    return Patch(nulls, new_columns, patch.dropped)


def _add_target(patch: Patch, dataset: Dataset, fills: TargetFills, *, gaps_allowed: bool) -> None:
    records = dataset.main
    table = records.table
    name = table.require(fills.target.name)
    flags = flag_names(table, fills.target.name)
    filled = fills.filled
    gap_rows = records.rows(fills.recipients)
    filled_rows = gap_rows[filled]
    donors = fills.donors[filled]
    donor_rows = None if dataset.has_other_donors else records.rows(donors)
    patch.fills[name] = ColumnPatch(filled_rows, fills.values, donor_rows)

    earlier = earlier_imputations(table, name)
    imputed = np.zeros(table.height, np.bool_) if earlier is None else earlier
    imputed[gap_rows] = filled
    patch.flags[flags.imputed] = pl.Series(imputed)

    named = donor_names(dataset, donors)
    for flag, field in ((flags.donor, "donor"), (flags.donor_file, "donor_file")):
        if flag in table.names:
            new = named.get_column(field, default=pl.Series(dtype=pl.String).clear(len(donors)))
            patch.flags[flag] = _updated(table, flag, gap_rows, ColumnPatch(filled_rows, new))
        elif field in named.columns:
            patch.flags[flag] = ColumnPatch(filled_rows, named[field])

    if gaps_allowed or flags.unfilled in table.names:
        unfilled = np.zeros(table.height, np.bool_)
        unfilled[gap_rows] = ~filled
        patch.flags[flags.unfilled] = pl.Series(unfilled)


def _updated(table: Table, name: str, gap_rows: Ints, donors: ColumnPatch) -> pl.Series:
    """An earlier run's column of donors, in which this run's gaps have this run's donors or none."""
    old, new = in_one_type([table.column(name), donors.values])
    cleared = scatter(old, gap_rows, old.clear(len(gap_rows)))
    return scatter(cleared, donors.rows, new)


def _add_derived(patch: Patch, records: Records, derived: DerivedFills) -> None:
    table = records.table
    rows = records.rows(derived.records)
    name = table.find(derived.derivation.name)
    if name is None:
        patch.flags[derived.derivation.name] = ColumnPatch(rows, derived.values)
    elif name in patch.fills:
        donated = patch.fills[name]
        all_rows = np.concatenate([donated.rows, rows])
        values = pl.concat([donated.values, derived.values])
        patch.fills[name] = ColumnPatch(np.sort(all_rows), values.gather(np.argsort(all_rows)))
    elif len(rows):
        patch.fills[name] = ColumnPatch(rows, derived.values)

    flags = flag_names(table, derived.derivation.name)
    flagged = {
        flags.imputed: derived.imputed,
        flags.derived: derived.records,
        flags.unfilled: derived.withheld,
    }
    for flag, marked in flagged.items():
        current = patch.flags.get(flag)
        marks = current.to_numpy(writable=True) if isinstance(current, pl.Series) else read_flag(table, flag)
        if marks is None:
            if flag == flags.unfilled and not len(marked):
                continue
            marks = np.zeros(table.height, np.bool_)
        marks[rows] = False
        marks[records.rows(marked)] = True
        patch.flags[flag] = pl.Series(marks)
