"""Estimates with standard errors that count the imputation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from donorpool._util.arrays import Floats, group_sum
from donorpool._util.names import Names, as_names, name_key
from donorpool._util.progress import warn
from donorpool.api.result import Imputation
from donorpool.dataset.dataset import Dataset
from donorpool.dataset.opening import open_records
from donorpool.edits.formulas import Formula
from donorpool.engine.fills import ImputationFills
from donorpool.errors import SettingsError, listed, quoted
from donorpool.inference.analysis import Analysis, Selection, unadjustable
from donorpool.inference.domain_notes import with_bias, with_cautions
from donorpool.inference.rao_shao import adjusted, shortfall
from donorpool.inference.rubin import Inference, combined
from donorpool.inference.schemes import Scheme
from donorpool.inference.statistics import LINEAR, Function, check_statistic, estimates
from donorpool.io.opening import Data
from donorpool.io.reading import Reading
from donorpool.sampling.design import Design, as_design
from donorpool.spec.job import Job

MOST_CATEGORIES = 500
_FIRST = (
    "statistic",
    "column",
    "category",
    "estimate",
    "se",
    "low",
    "high",
    "df",
    "naive_se",
    "imputed_share",
)
_LAST = ("nonresponse_share", "method", "bias", "note")


@dataclass(frozen=True)
class _Question:
    statistic: str | Function
    columns: tuple[str, ...]
    domain: tuple[str, ...]
    among: Formula | None
    level: float


def estimate(
    result: Imputation | Data,
    statistic: str | Function,
    columns: Names,
    *,
    domain: Names = None,
    among: str | None = None,
    design: Design | str | None = None,
    weight: str | None = None,
    level: float = 0.95,
    reading: Reading | None = None,
) -> Any:
    """A table of estimates, with standard errors and intervals that count the imputation.

    Args:
        result: What `impute` returned, or a table without gaps.
        statistic: "mean", "total", "proportion" or "ratio". With several imputations also "median", a
            percentile such as "p90", "gini", or a function of an array of values and one of weights.
        columns: Each gets its own estimate, except that a ratio takes two and a function all.
        domain: Columns by whose levels to estimate.
        among: An SQL condition on the completed record, for a part of the population.
        design: `Design(...)` or "complete"; by default the one given to `impute`.
        weight: By default the one given to `impute`.
        level: That of the intervals.
        reading: For a table, as in `impute`.

    >>> import polars as pl
    >>> from donorpool import impute
    >>> filled = impute(pl.DataFrame({"y": [2, 4, 6, 8, None, None]}), "y")
    >>> table = estimate(filled, "mean", "y")
    >>> table["se"][0] > table["naive_se"][0]
    True
    """
    check_statistic(statistic)
    check_level(level)
    names, domains, condition = (
        as_names(columns),
        as_names(domain),
        None if among is None else Formula.parse(among),
    )
    if not names or (statistic == "ratio" and len(names) != 2):
        raise SettingsError("Name one column to estimate from, or two for a ratio.")
    if clash := [name for name in domains if name in (*_FIRST, *_LAST)]:
        raise SettingsError(f"The table of estimates has its own column {listed(clash)}. Rename the domain.")
    if isinstance(result, Imputation):
        dataset, completions = result.dataset, result.fills.imputations
        weight, chosen = _weight(completions[0], weight), _design(dataset, completions, design)
    else:
        chosen = as_design(design)
        records = open_records(
            result, [*names, *domains, *chosen.names, *as_names(weight)], Job(reading=reading)
        )
        dataset, completions = Dataset(records), (ImputationFills(),)

    analyses = [Analysis(dataset, completion, weight) for completion in completions]
    scheme = analyses[0].scheme(chosen)
    groups = [names] if statistic == "ratio" or callable(statistic) else [(name,) for name in names]
    parts: list[pl.DataFrame] = []
    for group in groups:
        parts += _tables(_Question(statistic, group, domains, condition, float(level)), analyses, scheme)
    table = pl.concat(parts).fill_nan(None)
    unused = ["category"] * (statistic != "proportion") + ["bias"] * (not domains and among is None)
    return dataset.main.table.to_native(
        table.select(*table.columns[: len(domains)], *_FIRST, *_LAST).drop(unused)
    )


def check_level(level: float) -> None:
    if not isinstance(level, Real) or not 0 < level < 1:
        raise SettingsError(f"The level is {quoted(level)}. Give one between 0 and 1, such as 0.95.")


def _weight(completion: ImputationFills, weight: str | None) -> str | None:
    weights = (outcome.step.draw_weight for outcome in completion.targets)
    used = {None if weight is None else name_key(weight): weight for weight in weights}
    if len(used) > 1 or (weight is not None and name_key(weight) not in used):
        raise SettingsError(
            "The donors were not all drawn in proportion to the weight of the estimate, so it would be "
            "biased. Give the same weight to impute."
        )
    return next(iter(used.values()))


def _design(dataset: Dataset, completions: Sequence[ImputationFills], design: Design | str | None) -> Design:
    imputed_under = dataset.design
    chosen = imputed_under if design is None else as_design(design)
    own, used = (
        [list(map(name_key, as_names(n))) for n in (d.strata, d.psu)] for d in (chosen, imputed_under)
    )
    if len(completions) > 1 and chosen.psu and own != used:
        raise SettingsError(
            "These imputations ignored the primary units, so the standard errors would be too small. "
            "Give the same design to impute."
        )
    if len(completions) > 1 and chosen.replicates and not imputed_under.psu:
        warn(
            "Replicate weights do not show which records share a unit, so the imputations could not reflect "
            "that. If the sample is clustered, put the unit or an area in by, or use one imputation."
        )
    return chosen


def _variables(
    question: _Question, analyses: Sequence[Analysis]
) -> Iterator[tuple[str | None, Iterator[Floats]]]:
    """Each category, if any, and its values in each imputation."""
    if question.statistic != "proportion":
        yield None, (np.array([each.numbers(name) for name in question.columns]) for each in analyses)
        return
    columns = [each.column(question.columns[0], applicable=True) for each in analyses]
    found = pl.concat(column.labels.filter(column.counts > 0).drop_nulls() for column in columns).unique(
        maintain_order=True
    )
    if len(found) > MOST_CATEGORIES:
        raise SettingsError(
            f"{listed(question.columns)} has over {MOST_CATEGORIES} values. Ask for its mean, or band it."
        )
    for label in found:
        yield label, ((c.labels == label).cast(pl.Float64).to_numpy()[c.codes][None] for c in columns)


def _tables(
    question: _Question, analyses: Sequence[Analysis], scheme: Scheme | None
) -> Iterator[pl.DataFrame]:
    statistic = question.statistic
    name = getattr(statistic, "__name__", "function") if callable(statistic) else statistic
    for category, values in _variables(question, analyses):
        selections = (
            each.select(question.columns, own, question.domain, question.among)
            for each, own in zip(analyses, values, strict=True)
        )
        first = next(selections)
        if len(analyses) > 1:
            labels, inference = _by_rubin(statistic, [first], selections, len(analyses), scheme)
            method = "Rubin"
            if scheme is None:  # with a sample's own variance beside it, this would not show
                rows = zip(question.columns, first.values, strict=True)
                short = max(shortfall(analyses[0].first_draws(n), own, first.cases) for n, own in rows)
                inference = replace(inference, variance=inference.variance * (1 + short))
        else:
            labels, (inference, method) = first.labels, _from_one(question, analyses[0], first, scheme)
        cases, extra = first.cases, (0, len(inference.value) - first.cases.domains)
        imputed = group_sum(cases.domain, cases.weights * first.imputed) / group_sum(
            cases.domain, cases.weights
        )
        columns = inference.columns(question.level, is_share=category is not None)
        table = pl.DataFrame(
            {**labels.to_dict(), **columns, "imputed_share": np.pad(imputed, extra, constant_values=1)}
        )
        table = table.with_columns(
            statistic=pl.lit(name),
            column=pl.lit((" / " if statistic == "ratio" else ", ").join(question.columns)),
            category=pl.lit(category, pl.String),
            method=pl.lit(method),
        )
        named = [*question.domain, *(question.among.names if question.among else ())]
        table = with_bias(table, analyses[0], first, statistic, question.columns, named)
        yield with_cautions(table, analyses[0], first, question.columns, several=len(analyses) > 1)


def _from_one(
    question: _Question, analysis: Analysis, chosen: Selection, scheme: Scheme | None
) -> tuple[Inference, str]:
    statistic, cases = question.statistic, chosen.cases
    sorting = [*question.domain, *(question.among.names if question.among else ())]
    if analysis.drawn_into(sorting).any():
        raise unadjustable(f"the domains rest on imputed values of {listed(sorting)}")
    if not chosen.imputed.any():
        found = estimates(statistic, cases, chosen.values[:, cases.records], scheme)
        freedom = _freedom(scheme, chosen)
        variance = np.where(np.isnan(freedom), np.nan, found.variance)
        return Inference(found.value, variance, variance, freedom), "nothing imputed"
    if callable(statistic) or statistic not in LINEAR:
        raise unadjustable("Rao and Shao's adjustment is for means, totals, proportions and ratios")
    draws = [analysis.draws(name) for name in question.columns]
    return adjusted(statistic, cases, chosen.values, draws, scheme), "Rao-Shao"


def _by_rubin(
    statistic: str | Function,
    first: list[Selection],
    rest: Iterator[Selection],
    count: int,
    scheme: Scheme | None,
) -> tuple[pl.DataFrame, Inference]:
    """The first imputation's domains come first. Where one is absent, its total is 0 and its mean unknown."""
    places: dict[tuple[str | None, ...], int] = {}
    found = []
    for turn, chosen in enumerate(chain(first, rest)):
        own = estimates(
            statistic, chosen.cases, chosen.values[:, chosen.cases.records], scheme, (turn, count)
        )
        rows = [places.setdefault(row, len(places)) for row in chosen.labels.rows() or [()]]
        found.append((rows, own.value, own.variance, _freedom(scheme, chosen)))
    table = np.full((3, count, len(places)), 0.0 if statistic == "total" else np.nan)
    for turn, (rows, *numbers) in enumerate(found):
        table[:, turn, rows] = numbers
    freedom = np.maximum(table[2].mean(axis=0), 1)
    inference = combined(table[0], np.where(np.isnan(freedom), np.nan, table[1]), freedom)
    return pl.DataFrame(
        list(places) if first[0].labels.width else [], first[0].labels.schema, orient="row"
    ), inference


def _freedom(scheme: Scheme | None, chosen: Selection) -> Floats:
    return (
        np.full(chosen.cases.domains, np.inf) if scheme is None else scheme.degrees_of_freedom(chosen.cases)
    )
