"""The filled columns, their flags and the audit, all derived from a step's sparse result."""

from functools import cached_property, partial

import numpy as np
import polars as pl

from donorpool._util.arrays import Ints
from donorpool._util.threads import LONG, in_background
from donorpool.dataset.conversion import converted
from donorpool.dataset.records import Records
from donorpool.engine.chain import Completion
from donorpool.engine.derived import Derived, derived_columns
from donorpool.engine.outcome import Outcome
from donorpool.engine.workspace import Workspace
from donorpool.hotdeck.pools import DonorSource
from donorpool.io.flags import donor_columns, earlier_imputations, flag_names, truth
from donorpool.io.patch import Fill, Patch, scatter


class Ledger:
    """One imputation's values, ready to be written."""

    def __init__(self, completion: Completion, gaps_allowed: bool) -> None:
        workspace, self._outcomes, self._gaps_allowed = (
            completion.workspace,
            completion.outcomes,
            gaps_allowed,
        )
        self._records, self.derived = workspace.main, derived_columns(workspace)
        self._donations = [_donations(workspace, outcome) for outcome in self._outcomes]

    @cached_property
    def patch(self) -> Patch:
        patch = _patch_of(self._records, self._outcomes, self._donations, self._gaps_allowed)
        for column in self.derived:
            _add_derived(patch, self._records, column)
        return patch

    @property
    def release(self) -> Patch:
        table = self._records.table
        flags = [flag_names(table, outcome.target.name) for outcome in self._outcomes]
        return self.patch.without(
            [*donor_columns(table), *(n for f in flags for n in (f.donor, f.donor_file))]
        )

    @property
    def bare(self) -> Patch:
        """The values alone, without this run's flags or any donors' ids."""
        names = [column.derivation.name for column in self.derived]
        new = {name: column for name, column in self.patch.flags.items() if name in names}
        return Patch(self.patch.fills, new, self.release.dropped)

    @property
    def blank(self) -> Patch:
        """The same columns before any value was drawn, with every gap as null."""
        bare, table, records = self.bare, self._records.table, self._records
        gaps = {name: fill.rows for name, fill in bare.fills.items()}
        for outcome in self._outcomes:
            name = table.require(outcome.target.name)
            gaps[name] = np.union1d(gaps[name], records.rows(outcome.recipients))
        fills = {name: Fill(rows, table.column(name).clear(len(rows)), None) for name, rows in gaps.items()}
        return Patch(
            fills,
            {name: new.clear(len(new)) for name, new in bare.whole_flags(table.height).items()},
            bare.dropped,
        )

    @property
    def audit(self) -> pl.DataFrame:
        return _audit_of(self._records, self._outcomes, self._donations, self.derived)


def _ids(records: Records, rows: Ints) -> pl.Series:
    """What a person calls these rows: their ids, or else their numbers from 1."""
    if records.id is None:
        return pl.Series(rows + 1, dtype=pl.Int64)
    return records.table.column(records.id, rows)


def _alike(columns: list[pl.Series]) -> list[pl.Series]:
    """Columns in one type: the last one's if it holds them all, else text."""
    columns = [column.fill_nan(None) if column.dtype.is_float() else column for column in columns]
    held = [column.dtype for column in columns if column.count()] or [columns[-1].dtype]
    if len(set(held)) == 1 or all(dtype.is_numeric() for dtype in held):
        cast = [
            c.cast(held[-1], strict=False) if c.count() else pl.Series(dtype=held[-1]).clear(len(c))
            for c in columns
        ]
        if all(
            new.count() == old.count() and (not old.count() or new.eq_missing(old).all())
            for new, old in zip(cast, columns, strict=True)
        ):
            return cast
    return [column.cast(pl.String) for column in columns]


def _donations(workspace: Workspace, outcome: Outcome) -> pl.DataFrame:
    """For each filled gap, the `value` as its column will hold it, the `donor`, and any `donor_file`."""
    stack, name, donors = workspace.stack, outcome.target.name, outcome.donors[outcome.filled]
    receiver = workspace.main.table.column(name, donors[:0])
    if len(stack.parts) == 1:
        rows = workspace.main.rows(donors)
        named = in_background(partial(_ids, workspace.main, rows), len(rows) > LONG)
        return pl.DataFrame({"value": workspace.main.table.column(name, rows), "donor": named()})
    part_of, values, ids = stack.part_of(donors), [], []
    for index, part in enumerate(stack.parts):
        own = donors[part_of == index]
        rows = part.rows(own - stack.starts[index])
        stored = part.table.column(name, rows)
        if part is not workspace.main and len(own):
            remedy = "Store that column as text, or as the donors' file does."
            origin = f"A donor in {part.table.label} reports"
            stored = converted(stored, outcome.target.take(own), workspace.main, origin, remedy)
        values.append(stored if len(own) else receiver.clear())
        ids.append(_ids(part, rows))
    files = pl.Series([part.table.name for part in stack.parts]).gather(np.sort(part_of))
    found = pl.DataFrame(
        {"value": pl.concat(_alike(values)), "donor": pl.concat(_alike(ids)), "donor_file": files}
    )
    return found[np.argsort(np.argsort(part_of, kind="stable"))]


def _patch_of(
    records: Records, outcomes: list[Outcome], given: list[pl.DataFrame], gaps_allowed: bool
) -> Patch:
    table, patch = records.table, Patch()
    for outcome, donated in zip(outcomes, given, strict=True):
        target, names = table.require(outcome.target.name), flag_names(table, outcome.target.name)
        asked = records.rows(outcome.recipients)
        rows = asked[outcome.filled]
        sources = None if "donor_file" in donated.columns else records.rows(outcome.donors[outcome.filled])
        patch.fills[target] = Fill(rows, donated["value"], sources)

        earlier = earlier_imputations(table, target)
        imputed = np.zeros(table.height, np.bool_) if earlier is None else earlier
        imputed[asked] = outcome.filled
        patch.flags[names.imputed] = pl.Series(imputed)

        for name, field in ((names.donor, "donor"), (names.donor_file, "donor_file")):
            new = donated.get_column(field, default=pl.Series(dtype=pl.String).clear(len(rows)))
            if name in table.names:
                old, new = _alike([table.column(name), new])
                patch.flags[name] = scatter(scatter(old, asked, old.clear(len(asked))), rows, new)
            elif field in donated.columns:
                patch.flags[name] = Fill(rows, new)

        if gaps_allowed or names.unfilled in table.names:
            unfilled = np.zeros(table.height, np.bool_)
            unfilled[asked] = ~outcome.filled
            patch.flags[names.unfilled] = pl.Series(unfilled)
    return patch


def _add_derived(patch: Patch, records: Records, derived: Derived) -> None:
    table, rows = records.table, records.rows(derived.records)
    name, names = table.find(derived.derivation.name), flag_names(table, derived.derivation.name)
    if name is None:
        patch.flags[derived.derivation.name] = Fill(rows, derived.values)
    elif name in patch.fills:
        drawn = patch.fills[name]
        both = np.concatenate([drawn.rows, rows])
        patch.fills[name] = Fill(
            np.sort(both), pl.concat([drawn.values, derived.values]).gather(np.argsort(both))
        )
    elif len(rows):
        patch.fills[name] = Fill(rows, derived.values, None)
    made = {name: flag for name, flag in patch.flags.items() if isinstance(flag, pl.Series)}
    for flag, marked in (
        (names.imputed, records.rows(derived.imputed)),
        (names.derived, rows),
        (names.unfilled, records.rows(derived.withheld)),
    ):
        marks = made[flag].to_numpy(writable=True) if flag in made else truth(table, flag)
        if marks is not None or flag != names.unfilled or len(marked):
            marks = np.zeros(table.height, np.bool_) if marks is None else marks
            marks[rows], marks[marked] = False, True
            patch.flags[flag] = pl.Series(marks)


def _audit_of(
    records: Records, outcomes: list[Outcome], given: list[pl.DataFrame], derived: list[Derived]
) -> pl.DataFrame:
    """A row for each gap in scope. Values of targets that differ in type are shown as text."""
    parts = []
    for outcome, donated in zip(outcomes, given, strict=True):
        unfilled, matches = pl.Series(~outcome.filled), outcome.matches
        place = pl.Series(np.cumsum(outcome.filled) - 1).set(unfilled, None)
        columns = {
            **{column.name: column.gather(place) for column in donated},
            "class": pl.Series(outcome.labels).replace(0, None),
            "source": pl.Series([source.text for source in DonorSource]).gather(matches.source),
            "pool": pl.Series(matches.pool + 1).set(unfilled, None),
            "pool_size": pl.Series(matches.pool_size),
        }
        parts.append(_entries(records, outcome.target.name, outcome.recipients).with_columns(**columns))
    for column in derived:
        entries = _entries(records, column.derivation.name, column.records)
        parts.append(entries.with_columns(value=column.values, source=pl.lit("derived")))
    if len({part["value"].dtype for part in parts}) > 1:
        parts = [part.with_columns(value=_as_words(part["value"])) for part in parts]
    return pl.concat(parts, how="diagonal_relaxed")


def _as_words(values: pl.Series) -> pl.Series:
    return values.dt.to_string() if values.dtype == pl.Duration else values.cast(pl.String)


def _entries(records: Records, name: str, some: Ints) -> pl.DataFrame:
    column = pl.repeat(records.table.find(name) or name, len(some), dtype=pl.String, eager=True)
    return pl.DataFrame({"record": _ids(records, records.rows(some)), "column": column})
