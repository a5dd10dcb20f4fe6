"""The filled columns, their flags and the audit, all derived from a step's sparse result."""

import numpy as np
import polars as pl

from donorpool.api.step import Outcome
from donorpool.arrays import Ints
from donorpool.hotdeck.pools import Source
from donorpool.tables.flags import earlier_imputations, flag_names
from donorpool.tables.records import Records
from donorpool.tables.table import Fill, Patch, scattered


def _ids(records: Records, rows: Ints) -> pl.Series:
    """What a person calls these rows: their ids, or else their numbers from 1."""
    if records.id is None:
        return pl.Series(rows + 1, dtype=pl.Int64)
    return records.table.column(records.id).gather(rows)


def patch_of(records: Records, outcomes: list[Outcome], gaps_allowed: bool) -> Patch:
    table, patch = records.table, Patch()
    for outcome in outcomes:
        target, names = table.require(outcome.target.name), flag_names(table, outcome.target.name)
        asked = records.rows(outcome.recipients)
        rows, sources = asked[outcome.filled], records.rows(outcome.donors[outcome.filled])
        patch.fills[target] = Fill(rows, table.column(target).gather(sources), sources)

        earlier = earlier_imputations(table, target)
        imputed = np.zeros(table.height, np.bool_) if earlier is None else earlier
        imputed[asked] = outcome.filled
        patch.flags[names.imputed] = pl.Series(imputed)

        ids = _ids(records, sources)
        donors = ids.clear(table.height)
        if names.donor in table.names:
            donors, ids = _alike(table.column(names.donor), ids)
            donors = scattered(donors, asked, donors.clear(len(asked)))
        patch.flags[names.donor] = scattered(donors, rows, ids)

        if gaps_allowed or names.unfilled in table.names:
            unfilled = np.zeros(table.height, np.bool_)
            unfilled[asked] = ~outcome.filled
            patch.flags[names.unfilled] = pl.Series(unfilled)
    return patch


def _alike(earlier: pl.Series, ids: pl.Series) -> tuple[pl.Series, pl.Series]:
    """An earlier run's donors and this run's in one type, which is text if neither's own holds both."""
    if earlier.dtype == ids.dtype or not earlier.count():
        return (earlier if earlier.count() else ids.clear(len(earlier))), ids
    if earlier.dtype.is_numeric() and ids.dtype.is_numeric():
        converted = earlier.cast(ids.dtype, strict=False)
        if converted.eq_missing(earlier).all():
            return converted, ids
    return earlier.cast(pl.String), ids.cast(pl.String)


def audit_of(records: Records, outcomes: list[Outcome]) -> pl.DataFrame:
    """A row for each gap in scope. Values of targets that differ in type are shown as text."""
    parts = []
    for outcome in outcomes:
        rows, filled = records.rows(outcome.recipients), pl.Series(outcome.filled)
        sources = records.rows(np.where(outcome.filled, outcome.donors, outcome.recipients))
        pool = outcome.pools.of_cell[outcome.cells]
        target = records.table.require(outcome.target.name)
        columns = {
            "record": _ids(records, rows),
            "column": pl.repeat(target, len(rows), dtype=pl.String, eager=True),
            "value": records.table.column(target).gather(sources),
            "donor": _ids(records, sources),
            "class": pl.Series(outcome.placement.labels[outcome.cells], dtype=pl.Int64).replace(0, None),
            "source": pl.Series([source.text for source in Source]).gather(
                outcome.pools.source[outcome.cells]
            ),
            "pool": pl.Series(pool + 1),
            "pool_size": pl.Series(np.append(outcome.pools.sizes, 0)[pool]),
        }
        parts.append(
            pl.DataFrame(columns).with_columns(
                pl.when(filled).then(pl.col("value", "donor", "pool")).name.keep()
            )
        )
    if len({part["value"].dtype for part in parts}) > 1:
        parts = [part.with_columns(pl.col("value").cast(pl.String)) for part in parts]
    return pl.concat(parts)
