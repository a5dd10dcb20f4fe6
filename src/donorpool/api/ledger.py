"""The filled columns, their flags and the audit, all derived from a step's sparse result."""

import numpy as np
import polars as pl

from donorpool.api.step import Outcome
from donorpool.api.workspace import Workspace
from donorpool.arrays import Ints
from donorpool.hotdeck.pools import Source
from donorpool.tables.conversion import converted
from donorpool.tables.flags import earlier_imputations, flag_names
from donorpool.tables.records import Records
from donorpool.tables.table import Fill, Patch, scattered


def _ids(records: Records, rows: Ints) -> pl.Series:
    """What a person calls these rows: their ids, or else their numbers from 1."""
    if records.id is None:
        return pl.Series(rows + 1, dtype=pl.Int64)
    return records.table.column(records.id).gather(rows)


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


def donations(workspace: Workspace, outcome: Outcome) -> pl.DataFrame:
    """For each filled gap, the `value` as its column will hold it, the `donor`, and any `donor_file`."""
    stack, name, donors = workspace.stack, outcome.target.name, outcome.donors[outcome.filled]
    receiver = workspace.main.table.column(name)
    if len(stack.parts) == 1:
        rows = workspace.main.rows(donors)
        return pl.DataFrame({"value": receiver.gather(rows), "donor": _ids(workspace.main, rows)})
    part_of, values, ids = stack.part_of(donors), [], []
    for index, part in enumerate(stack.parts):
        own = donors[part_of == index]
        rows = part.rows(own - stack.starts[index])
        stored = part.table.column(name).gather(rows)
        if part is not workspace.main and len(own):
            stored = converted(stored, outcome.target.take(own), workspace.main, part.table.label)
        values.append(stored if len(own) else receiver.clear())
        ids.append(_ids(part, rows))
    files = pl.Series([part.table.name for part in stack.parts]).gather(np.sort(part_of))
    found = pl.DataFrame(
        {"value": pl.concat(_alike(values)), "donor": pl.concat(_alike(ids)), "donor_file": files}
    )
    return found[np.argsort(np.argsort(part_of, kind="stable"))]


def patch_of(
    workspace: Workspace, outcomes: list[Outcome], given: list[pl.DataFrame], gaps_allowed: bool
) -> Patch:
    records, patch = workspace.main, Patch()
    table = records.table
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
                patch.flags[name] = scattered(scattered(old, asked, old.clear(len(asked))), rows, new)
            elif field in donated.columns:
                patch.flags[name] = scattered(new.clear(table.height), rows, new)

        if gaps_allowed or names.unfilled in table.names:
            unfilled = np.zeros(table.height, np.bool_)
            unfilled[asked] = ~outcome.filled
            patch.flags[names.unfilled] = pl.Series(unfilled)
    return patch


def audit_of(records: Records, outcomes: list[Outcome], given: list[pl.DataFrame]) -> pl.DataFrame:
    """A row for each gap in scope. Values of targets that differ in type are shown as text."""
    parts = []
    for outcome, donated in zip(outcomes, given, strict=True):
        rows, pool = records.rows(outcome.recipients), outcome.pools.of_cell[outcome.cells]
        unfilled = pl.Series(~outcome.filled)
        columns = {
            "record": _ids(records, rows),
            "column": pl.repeat(
                records.table.require(outcome.target.name), len(rows), dtype=pl.String, eager=True
            ),
            **{
                c.name: c.gather(pl.Series(np.cumsum(outcome.filled) - 1).set(unfilled, None))
                for c in donated
            },
            "class": pl.Series(outcome.placement.labels[outcome.cells], dtype=pl.Int64).replace(0, None),
            "source": pl.Series([source.text for source in Source]).gather(
                outcome.pools.source[outcome.cells]
            ),
            "pool": pl.Series(pool + 1).set(unfilled, None),
            "pool_size": pl.Series(np.append(outcome.pools.sizes, 0)[pool]),
        }
        parts.append(pl.DataFrame(columns))
    if len({part["value"].dtype for part in parts}) > 1:
        parts = [part.with_columns(pl.col("value").cast(pl.String)) for part in parts]
    return pl.concat(parts, how="vertical_relaxed")
