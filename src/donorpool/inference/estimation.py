"""The table of estimates: choosing the variance method for a request, and laying out its results.

One imputation gets Rao and Shao's adjusted jackknife, and several get Rubin's rules. Estimates that use no
imputed value get their ordinary sampling variance.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import polars as pl

from donorpool._util.arrays import Floats
from donorpool._util.names import as_names
from donorpool.dataset.dataset import Dataset
from donorpool.dataset.opening import open_records
from donorpool.edits.formulas import Formula
from donorpool.engine.fills import Fills, ImputationFills
from donorpool.errors import SettingsError, listed
from donorpool.inference.analysis import Analysis, Selection, needs_multiple_imputation
from donorpool.inference.domain_notes import with_bias, with_cautions
from donorpool.inference.estimators import LINEAR, Statistic, check_statistic, complete_data_estimate
from donorpool.inference.rao_shao import adjusted_jackknife, optimism_share
from donorpool.inference.rubin import Inference, check_level, rubins_rules
from donorpool.inference.schemes import Scheme
from donorpool.inference.survey_design import check_imputed_under, replication_scheme, weight_of_draws
from donorpool.io.opening import Data
from donorpool.io.reading import Reading
from donorpool.io.table import Frame
from donorpool.sampling.design import Design, as_design
from donorpool.spec.job import Job

MOST_CATEGORIES = 500
"""The most categories that get a proportion. Each takes a pass over the file, and more suggest a mistake."""
TABLE_COLUMNS = (
    *("statistic", "column", "category", "estimate", "se", "low", "high", "df", "naive_se"),
    *("imputed_share", "nonresponse_share", "method", "bias", "note"),
)
"""The columns of a table of estimates, in order. They follow the columns that name the domains."""


@dataclass(frozen=True)
class Estimand:
    """What a caller wants to estimate. `donorpool.estimate` describes the fields."""

    statistic: Statistic
    columns: tuple[str, ...]
    domain: tuple[str, ...]
    among: Formula | None
    level: float

    def __post_init__(self) -> None:
        check_statistic(self.statistic)
        check_level(self.level)
        if not self.columns or (self.statistic == "ratio" and len(self.columns) != 2):
            raise SettingsError("Name one column to estimate from, or two for a ratio.")
        if clash := [name for name in self.domain if name in TABLE_COLUMNS]:
            raise SettingsError(
                f"The table of estimates has its own column {listed(clash)}. Rename the domain."
            )

    @property
    def domain_columns(self) -> list[str]:
        """The columns that decide which domain a record is in, or whether it is in any."""
        return [*self.domain, *(self.among.names if self.among else ())]


def estimate_from_fills(
    estimand: Estimand, dataset: Dataset, fills: Fills, design: Design | str | None, weight: str | None
) -> Frame:
    """The table of estimates from imputed data, by default under the imputation's own design and weight."""
    weight = weight_of_draws(fills.first, weight)
    design = dataset.design if design is None else as_design(design)
    if len(fills.imputations) > 1:
        check_imputed_under(design, dataset.design)
    return _table(estimand, dataset, fills.imputations, design, weight)


def estimate_from_table(
    estimand: Estimand, data: Data, design: Design | str | None, weight: str | None, reading: Reading | None
) -> Frame:
    """The table of estimates from data in which nothing was imputed."""
    design = as_design(design)
    names = [*estimand.columns, *estimand.domain, *design.names, *as_names(weight)]
    dataset = Dataset(open_records(data, names, Job(reading=reading)))
    return _table(estimand, dataset, [ImputationFills()], design, weight)


def _table(
    estimand: Estimand, dataset: Dataset, fills: Sequence[ImputationFills], design: Design, weight: str | None
) -> Frame:
    """A row for each column, category and domain, in a frame of the same library as the input."""
    analyses = [Analysis(dataset, imputation, weight) for imputation in fills]
    scheme = replication_scheme(dataset, design, weight)
    estimands = [estimand]
    if estimand.statistic != "ratio" and not callable(estimand.statistic):
        estimands = [replace(estimand, columns=(name,)) for name in estimand.columns]
    table = pl.concat(
        _rows(single, category, values, analyses, scheme)
        for single in estimands
        for category, values in _variables(single, analyses)
    )
    if estimand.statistic != "proportion":
        table = table.drop("category")
    if not estimand.domain and estimand.among is None:
        table = table.drop("bias")
    return dataset.main.table.to_native(table.fill_nan(None))


def _variables(
    estimand: Estimand, analyses: Sequence[Analysis]
) -> Iterator[tuple[str | None, Iterator[Floats]]]:
    """Yield each category with its indicator, or else None with the values of the estimand's columns.

    The values come one imputation at a time, to save memory. They have a row for each column.
    """
    if estimand.statistic != "proportion":
        yield None, (np.array([analysis.numbers(name) for name in estimand.columns]) for analysis in analyses)
        return
    columns = [analysis.column(estimand.columns[0], applicable=True) for analysis in analyses]
    labels = pl.concat(column.labels.filter(column.counts > 0) for column in columns)
    categories = labels.drop_nulls().unique(maintain_order=True)
    if len(categories) > MOST_CATEGORIES:
        raise SettingsError(
            f"{listed(estimand.columns)} has over {MOST_CATEGORIES} values. Ask for its mean, or band it."
        )
    for category in categories:
        indicators = ((column.labels == category).cast(float).to_numpy()[column.codes] for column in columns)
        yield category, map(np.atleast_2d, indicators)


def _rows(
    estimand: Estimand,
    category: str | None,
    values: Iterator[Floats],
    analyses: Sequence[Analysis],
    scheme: Scheme | None,
) -> pl.DataFrame:
    """The rows for one variable, one for each domain. The first imputation supplies the shares and notes."""
    statistic = estimand.statistic
    selections = (
        analysis.select(estimand.columns, completed, estimand.domain, estimand.among)
        for analysis, completed in zip(analyses, values, strict=True)
    )
    first = next(selections)
    if len(analyses) == 1:
        method = "Rao-Shao" if first.imputed.any() else "nothing imputed"
        labels = first.labels
        inference = _from_one(estimand, analyses[0], first, scheme)
    else:
        method = "Rubin"
        labels, inference = _from_several(statistic, chain([first], selections), len(analyses), scheme)
        if scheme is None:
            # Optimism is corrected only in a complete population. A sample's own variance would swamp it.
            rows = zip(estimand.columns, first.values, strict=True)
            share = max(optimism_share(analyses[0].donor_pools(name), row, first.cases) for name, row in rows)
            inference = replace(inference, variance=inference.variance * (1 + share))

    # A domain that the first imputation lacks exists only through imputed values.
    imputed_share = np.ones(len(inference.value))
    imputed_share[: first.cases.domains] = first.cases.total(first.imputed) / first.cases.total()
    numbers = inference.columns(float(estimand.level), is_share=category is not None)
    table = pl.DataFrame({**labels.to_dict(), **numbers, "imputed_share": imputed_share}).with_columns(
        statistic=pl.lit(getattr(statistic, "__name__", "function") if callable(statistic) else statistic),
        column=pl.lit((" / " if statistic == "ratio" else ", ").join(estimand.columns)),
        category=pl.lit(category, pl.String),
        method=pl.lit(method),
    )
    table = with_bias(table, analyses[0], first, statistic, estimand.columns, estimand.domain_columns)
    table = with_cautions(table, analyses[0], first, estimand.columns, several=len(analyses) > 1)
    return table.select(*labels.columns, *TABLE_COLUMNS)


def _from_one(
    estimand: Estimand, analysis: Analysis, selection: Selection, scheme: Scheme | None
) -> Inference:
    """Estimate from one imputation, or refuse if that gives no valid standard error."""
    statistic = estimand.statistic
    cases = selection.cases
    if analysis.rests_on_donors(estimand.domain_columns).any():
        raise needs_multiple_imputation(
            f"the domains rest on imputed values of {listed(estimand.domain_columns)}"
        )
    if not selection.imputed.any():
        value, variance, freedom = complete_data_estimate(statistic, cases, selection.values, scheme)
        variance = np.where(np.isnan(freedom), np.nan, variance)
        return Inference(value, variance, variance, freedom)
    if callable(statistic) or statistic not in LINEAR:
        raise needs_multiple_imputation(
            "Rao and Shao's adjustment is for means, totals, proportions and ratios"
        )
    for name in estimand.columns:
        analysis.check_adjustable(name)
    pools = [analysis.donor_pools(name) for name in estimand.columns]
    return adjusted_jackknife(statistic, cases, selection.values, pools, scheme)


def _from_several(
    statistic: Statistic, selections: Iterable[Selection], count: int, scheme: Scheme | None
) -> tuple[pl.DataFrame, Inference]:
    """Apply Rubin's rules to `count` imputations, and return the domains' labels with the results.

    Domains that rest on imputed values can differ between imputations, and are listed as they first appear.
    In an imputation that lacks a domain, the domain's total is zero and any other statistic is unknown.
    """
    row_of_domain: dict[tuple[str | None, ...], int] = {}
    results = []
    for number, selection in enumerate(selections):
        # An estimate without domains has one row, whose label is empty.
        rows = [
            row_of_domain.setdefault(label, len(row_of_domain)) for label in selection.labels.rows() or [()]
        ]
        result = complete_data_estimate(statistic, selection.cases, selection.values, scheme, (number, count))
        results.append((rows, result))
    aligned = np.full((3, count, len(row_of_domain)), 0.0 if statistic == "total" else np.nan)
    for number, (rows, result) in enumerate(results):
        aligned[:, number, rows] = result
    values, variances, freedoms = aligned
    freedom = np.maximum(freedoms.mean(axis=0), 1)
    schema = selection.labels.schema
    labels = pl.DataFrame(list(row_of_domain) if schema else [], schema, orient="row")
    return labels, rubins_rules(values, np.where(np.isnan(freedom), np.nan, variances), freedom)
