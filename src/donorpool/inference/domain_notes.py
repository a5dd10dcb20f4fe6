"""The bias of estimates for domains that the imputation took too little notice of, and how to cure it."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools, Floats, group_counts, group_sum
from donorpool._util.names import among, without
from donorpool._util.progress import LOGGER
from donorpool.columns.column import Column
from donorpool.engine.fills import TargetFills
from donorpool.errors import listed, printable, quoted
from donorpool.inference.analysis import Analysis, Selection
from donorpool.inference.domain_bias import MATERIAL, lean, residuals
from donorpool.inference.statistics import LINEAR, Function

FEWEST_IN_GROUP = 10  # respondents; a column with thinner levels is likely to fail in `within`
MOSTLY_LONE = 0.25  # of the imputed weight


def with_bias(
    table: pl.DataFrame,
    analysis: Analysis,
    chosen: Selection,
    statistic: str | Function,
    columns: Sequence[str],
    sorting: Sequence[str],
) -> pl.DataFrame:
    """Add each estimate's likely `bias`, and a `note` where that is both sure and large enough to matter.

    `sorting` are the columns that decide a record's domain.
    """
    cases, count = chosen.cases, chosen.cases.domains
    bias, notes = np.zeros(table.height), np.full(table.height, None)
    value, error = (table[name].to_numpy()[:count] for name in ("estimate", "se"))
    denominator = chosen.values[1, cases.records] if statistic == "ratio" else 1.0
    size = group_sum(cases.domain, cases.weights * denominator)
    # A domain that is cut on the values themselves has respondents unlike its pools by design.
    testable = bool(sorting) and not among(sorting, columns)
    for index, name in enumerate(columns if testable else ()):
        outcome = analysis.outcome(name)
        if outcome is None or not outcome.filled.any():
            continue
        each, sure = _lean(analysis, outcome, chosen, chosen.values[index])
        imputed = group_sum(cases.domain, cases.weights * np.isin(cases.records, outcome.recipients))
        with np.errstate(divide="ignore", invalid="ignore"):
            own = np.where(imputed > 0, each * imputed, 0) / (1 if statistic == "total" else size)
        bias[:count] += own * (-value if index else 1)
        matters = (
            abs(own * (value if index else 1)) > MATERIAL * error if statistic in LINEAR else imputed > 0
        )
        flagged = np.flatnonzero((sure > 0) & matters)
        if not len(flagged):
            continue
        remedy = _remedy(analysis, outcome, sorting)
        for domain in flagged:
            notes[domain] = (
                f"Imputed {printable(name)} runs {'high' if each[domain] > 0 else 'low'} here. {remedy}"
            )
        where = f"in {len(flagged):,} of {count:,} domains" if count > 1 else "in this domain"
        LOGGER.warning(f"Imputed {quoted(name)} is biased {where}. {remedy}")
    known = (
        testable
        and statistic in LINEAR
        and all(analysis.outcome(n) or not analysis.drawn_into([n]).any() for n in columns)
    )
    return table.with_columns(bias=bias if known else np.nan, note=pl.Series(notes.tolist(), dtype=pl.String))


def _lean(
    analysis: Analysis, outcome: TargetFills, chosen: Selection, values: Floats
) -> tuple[Floats, Bools]:
    cases, part = chosen.cases, max(outcome.classes, key=lambda part: len(part.recipients))
    respondents = np.flatnonzero(outcome.reported[: len(values)] & (analysis.weights > 0) & ~np.isnan(values))
    residual = np.full(len(values), np.nan)
    residual[respondents] = residuals(
        values[respondents],
        analysis.weights[respondents],
        part.pool_of_cell(part.placement.labels)[part.placement.cells.of_record[respondents]],
    )
    own = residual[cases.records]
    reported = ~np.isnan(own)
    return lean(own[reported], cases.weights[reported], cases.domain[reported], cases.domains)


def _could_bound(column: Column, outcome: TargetFills) -> bool:
    respondents = group_counts(column.codes, column.size, outcome.reported[: len(column.codes)])
    return bool((respondents >= FEWEST_IN_GROUP)[1:][column.counts[1:] > 0].all())


def _remedy(analysis: Analysis, outcome: TargetFills, sorting: Sequence[str]) -> str:
    definition = outcome.classes[0].definition
    unused = without(sorting, [outcome.target.name, *definition.by, *definition.within])
    coarse = [name for name in sorting if _could_bound(analysis.column(name), outcome)]
    if without(unused, coarse):
        return f"The imputation did not use {listed(unused)}: rerun with it in by."
    if unused:
        return f"The imputation did not use {listed(unused)}: rerun with it in within, or else in by."
    named = without(sorting, definition.within) or sorting
    return f"Rerun with {'a derived band of ' * bool(without(named, coarse))}{listed(named)} in within."


def with_cautions(
    table: pl.DataFrame, analysis: Analysis, chosen: Selection, columns: Sequence[str], *, several: bool
) -> pl.DataFrame:
    """Explain a missing standard error, and withdraw one that pools of one donor leave too small."""
    cases, lone = chosen.cases, np.zeros(table.height, np.bool_)
    if several:
        alone = np.logical_or.reduce([analysis.lone_donors(name) for name in columns])[cases.records]
        shares = (
            group_sum(cases.domain, cases.weights * some, table.height) for some in (alone, chosen.imputed)
        )
        lone = next(shares) > MOSTLY_LONE * next(shares)
    note = (
        pl.when(pl.Series(lone))
        .then(pl.lit("Many gaps here had one possible donor, so cannot vary. Raise min_donors."))
        .when(pl.col("se").is_nan())
        .then(pl.lit("Too few units or imputations have this domain for a standard error."))
        .otherwise("note")
    )
    withdrawn = (
        pl.when(~pl.Series(lone)).then(name) for name in ("se", "low", "high", "df", "nonresponse_share")
    )
    return table.with_columns(*withdrawn, note=note)
