"""The `bias` and `note` columns of a table of estimates, which say when not to trust a row and what to do."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from donorpool._util.arrays import Bools, Floats, group_counts
from donorpool._util.names import among, without
from donorpool._util.progress import LOGGER
from donorpool.columns.column import Column
from donorpool.engine.fills import TargetFills
from donorpool.errors import listed, printable, quoted
from donorpool.inference.analysis import Analysis, Selection
from donorpool.inference.domain_bias import MATERIAL_BIAS, bias_by_domain, leave_one_out_residuals
from donorpool.inference.estimators import LINEAR, Statistic

FEWEST_IN_GROUP = 10
"""A column is recommended for `within` only if each of its levels has at least this many respondents."""
MOST_FROM_SINGLE_DONORS = 0.25
"""A domain gets no standard error if pools of one donor filled more than this share of its imputed weight."""


def with_bias(
    table: pl.DataFrame,
    analysis: Analysis,
    selection: Selection,
    statistic: Statistic,
    columns: Sequence[str],
    domain_columns: Sequence[str],
) -> pl.DataFrame:
    """Add each estimate's likely `bias`, and a `note` where that is both significant and large.

    The bias of a total is that of one imputed value times the imputed weight. It is carried over to a mean or
    a ratio by Taylor linearisation. Other statistics, and columns derived from imputed ones, get no figure.
    """
    # A domain that is defined by the estimated values differs from its pools by construction.
    if not domain_columns or among(domain_columns, columns):
        return table.with_columns(bias=np.nan, note=pl.lit(None, pl.String))
    cases = selection.cases
    bias = np.zeros(table.height)
    notes: list[str | None] = [None] * table.height
    value, error = table.head(cases.domains).select("estimate", "se").to_numpy().T
    denominator = cases.total(selection.values[1, cases.records] if statistic == "ratio" else 1.0)
    for row, name in enumerate(columns):
        fills = analysis.fills(name)
        if fills is None or not fills.filled.any():
            continue
        value_bias, significant = _bias_of_values(analysis, fills, selection, row)
        imputed_weight = cases.total(np.isin(cases.records, fills.recipients))
        with np.errstate(divide="ignore", invalid="ignore"):
            total_bias = np.where(imputed_weight > 0, value_bias * imputed_weight, 0)
            effect = total_bias if statistic == "total" else total_bias / denominator * (-value if row else 1)
        bias[: cases.domains] += effect
        matters = abs(effect) > MATERIAL_BIAS * error if statistic in LINEAR else imputed_weight > 0
        if biased := np.flatnonzero(significant & matters).tolist():
            remedy = _remedy(analysis, fills, domain_columns)
            for domain in biased:
                direction = "high" if value_bias[domain] > 0 else "low"
                notes[domain] = f"Imputed {printable(name)} runs {direction} here. {remedy}"
            where = f"{len(biased):,} of {cases.domains:,} domains" if cases.domains > 1 else "this domain"
            LOGGER.warning(f"Imputed {quoted(name)} is biased in {where}. {remedy}")
    if statistic not in LINEAR or any(
        analysis.fills(name) is None and analysis.rests_on_donors([name]).any() for name in columns
    ):
        bias[:] = np.nan
    return table.with_columns(bias=bias, note=pl.Series(notes, dtype=pl.String))


def _bias_of_values(
    analysis: Analysis, fills: TargetFills, selection: Selection, row: int
) -> tuple[Floats, Bools]:
    """By domain, the likely bias of one imputed value of a column, and whether it is significant."""
    cases = selection.cases
    values = selection.values[row]
    respondents = np.flatnonzero(fills.reported[: len(values)] & (analysis.weights > 0) & ~np.isnan(values))
    pool = fills.main_classes.pool_numbers(respondents)
    of_record = np.full(len(values), np.nan)
    of_record[respondents] = leave_one_out_residuals(values[respondents], analysis.weights[respondents], pool)
    residuals = of_record[cases.records]
    reported = ~np.isnan(residuals)
    return bias_by_domain(residuals[reported], cases.weights[reported], cases.domain[reported], cases.domains)


def _suits_within(column: Column, fills: TargetFills) -> bool:
    """Whether every level of a column that occurs has enough respondents to be imputed on its own."""
    respondents = group_counts(column.codes, column.size, fills.reported[: len(column.codes)])
    too_thin = (respondents < FEWEST_IN_GROUP) & (column.counts > 0)
    return not too_thin[1:].any()  # Code 0 stands for an unknown value, which is not a level.


def _remedy(analysis: Analysis, fills: TargetFills, domain_columns: Sequence[str]) -> str:
    """Advice on how to impute again so that the imputation classes respect the domains."""
    definition = fills.classes[0].definition
    unused = without(domain_columns, [fills.target.name, *definition.by, *definition.within])
    coarse = [name for name in domain_columns if _suits_within(analysis.column(name), fills)]
    if unused:
        setting = "by" if without(unused, coarse) else "within, or else in by"
        return f"The imputation did not use {listed(unused)}: rerun with it in {setting}."
    names = without(domain_columns, definition.within) or domain_columns
    band = "a derived band of " if without(names, coarse) else ""
    return f"Rerun with {band}{listed(names)} in within."


def with_cautions(
    table: pl.DataFrame, analysis: Analysis, selection: Selection, columns: Sequence[str], *, several: bool
) -> pl.DataFrame:
    """Add a note wherever the standard error is missing, and remove any that is known to be too small.

    A pool of one donor gives the same value in each of `several` imputations, which hides its variance.
    """
    cases = selection.cases
    understated = np.zeros(table.height, np.bool_)
    if several:
        single_donor = np.zeros(len(analysis.weights), np.bool_)
        for fills in filter(None, map(analysis.fills, columns)):
            single_donor[fills.recipients[fills.donor_map.pool_size == 1]] = True
        limit = MOST_FROM_SINGLE_DONORS * cases.total(selection.imputed)
        understated[: cases.domains] = cases.total(single_donor[cases.records]) > limit
    note = (
        pl.when(pl.Series(understated))
        .then(pl.lit("Many gaps here had one possible donor, so cannot vary. Raise min_donors."))
        .when(pl.col("se").is_nan())
        .then(pl.lit("Too few units or imputations have this domain for a standard error."))
        .otherwise("note")
    )
    uncertainty = pl.col("se", "low", "high", "df", "nonresponse_share")
    return table.with_columns(pl.when(pl.Series(~understated)).then(uncertainty), note=note)
