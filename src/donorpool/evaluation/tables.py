"""The three tables of an evaluation: the ranking of the methods, their bias by domain, and calibration."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from donorpool._util.arrays import Floats, Ints, group_sums
from donorpool.columns.column import Column
from donorpool.evaluation.candidates import BASELINE
from donorpool.evaluation.scoring import BINS, MethodScores, bias_measures
from donorpool.spec.saved_classes import FEWEST_TO_SHOW

# Losses tie if they differ by less than this share of the target's size, which is only rounding error.
TIE_TOLERANCE = 1e-12

type ScoresByMethod = dict[str, MethodScores]


@dataclass(frozen=True)
class HiddenRecords:
    """The records that were scored, round after round, and their weights. A record may occur repeatedly."""

    target: Column
    records: Ints
    weights: Floats

    def means(
        self, values: Floats, domain: Ints | None = None, domains: int = 1, influence: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Return the weighted mean of each row of `values` in each domain, and its standard error.

        The error is by Taylor linearisation, with all the occurrences of a record as one sampling unit. If
        the donors' `influence` is given, for a single domain, it includes their sampling error.
        """
        domain = np.zeros(len(self.records), np.int64) if domain is None else domain
        distinct, first, unit = np.unique(self.records, return_index=True, return_inverse=True)
        total_weight = np.bincount(domain, self.weights, domains)
        total_weight = np.where(total_weight > 0, total_weight, np.nan)
        means = group_sums(domain, values * self.weights, domains) / total_weight
        residuals = group_sums(unit, (values - means[:, domain]) * self.weights, len(distinct))
        if influence is not None:
            # A record that is hidden in one round and donates in the others cancels much of its own error.
            influence = influence.copy()
            influence[:, distinct] += residuals
            return means, np.sqrt((influence**2).sum(axis=1, keepdims=True)) / total_weight
        units = np.bincount(domain[first], minlength=domains)
        correction = units / np.where(units > 1, units - 1, np.nan)
        return means, np.sqrt(group_sums(domain[first], residuals**2, domains) * correction) / total_weight


def ranking_table(hidden: HiddenRecords, scores: ScoresByMethod, domains: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each method, best first. `domains` is the table of bias by domain."""
    target = hidden.target
    losses = np.array([method.loss for method in scores.values()])
    loss, loss_se = map(np.ravel, hidden.means(losses))
    behind, behind_se = map(np.ravel, hidden.means(losses - losses[loss.argmin()]))
    size = np.abs(target.numbers[target.codes[hidden.records]]).max() if target.is_quantity else 1.0
    behind = _with_exact_ties(behind, TIE_TOLERANCE * size)
    behind_se[behind_se <= TIE_TOLERANCE * size] = 0
    baseline_loss = loss[list(scores).index(BASELINE)]
    true_weight = np.bincount(target.codes[hidden.records], hidden.weights, target.size)
    rows = []
    for index, (name, method) in enumerate(scores.items()):
        bias, bias_se = map(np.ravel, hidden.means(method.error, influence=method.influence))
        worst = np.abs(bias).argmax()
        domain_bias, sizes = domains.filter(method=name).select("bias", "hidden")
        excess = (method.imputed - true_weight) / true_weight.sum()
        expected, observed = method.calibration
        row = {
            "method": name,
            "classes": round(method.classes),
            "crps" if target.is_quantity else "brier": loss[index],
            "se": loss_se[index],
            "relative": loss[index] / baseline_loss if baseline_loss else 1.0,
            "behind": behind[index],
            "behind_se": behind_se[index],
            "bias": bias[worst],
            "bias_se": bias_se[worst],
            "domain_bias": np.average(domain_bias**2, weights=sizes) ** 0.5 if len(sizes) else np.nan,
            # This is the Kolmogorov-Smirnov distance for numbers, and total variation for categories.
            "distance": np.abs(excess.cumsum()).max() if target.is_quantity else np.abs(excess).sum() / 2,
            "miscalibration": np.abs(expected - observed).sum() / (2 * true_weight.sum()),
        }
        rows.append(row)
    table = pl.DataFrame(rows).fill_nan(None).sort("behind", maintain_order=True)
    return table.insert_column(0, table["behind"].rank("min").cast(pl.Int64).alias("rank"))


def _with_exact_ties(behind: Floats, tolerance: float) -> Floats:
    """Replace each distance from the best method by the smallest one that is within `tolerance` of it."""
    behind = np.where(behind <= tolerance, 0.0, behind)
    rising = np.sort(behind)
    return rising[np.searchsorted(rising, behind - tolerance)]


def domain_table(hidden: HiddenRecords, scores: ScoresByMethod, columns: Sequence[Column]) -> pl.DataFrame:
    """Return the bias for each method, domain and measure, where each level of each column is a domain.

    A domain with under five hidden records is left out, so that it discloses no respondent.
    """
    names, measures = bias_measures(hidden.target)
    label_types = dict.fromkeys(("method", "column", "domain", "measure"), pl.String)
    schema = {**label_types, "hidden": pl.Int64, "true": pl.Float64, "bias": pl.Float64, "se": pl.Float64}
    parts = [pl.DataFrame(schema=schema)]
    for column in columns:
        domain = column.codes[hidden.records]
        sizes = np.bincount(column.codes[np.unique(hidden.records)], minlength=column.size)
        measure, level = np.nonzero(np.tile(sizes >= FEWEST_TO_SHOW, (len(names), 1)))
        true, _ = hidden.means(measures[:, hidden.target.codes[hidden.records]], domain, column.size)
        for name, method in scores.items():
            bias, bias_se = hidden.means(method.error, domain, column.size)
            rows = {
                "method": [name] * len(level),
                "column": [column.name] * len(level),
                "domain": column.labels.gather(level),
                "measure": pl.Series(names).gather(measure),
                "hidden": sizes[level],
                "true": true[measure, level],
                "bias": bias[measure, level],
                "se": bias_se[measure, level],
            }
            parts.append(pl.DataFrame(rows, schema))
    return pl.concat(parts)


def calibration_table(scores: ScoresByMethod) -> pl.DataFrame:
    """Return the expected and the observed share of the hidden values, by method and tenth of probability."""
    rows = []
    for name, method in scores.items():
        expected, observed = (method.calibration / method.calibration[1].sum()).tolist()
        rows += [(name, i / BINS, (i + 1) / BINS, expected[i], observed[i]) for i in range(BINS)]
    return pl.DataFrame(rows, ["method", "low", "high", "expected", "observed"], orient="row")
