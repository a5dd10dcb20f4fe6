"""Methods side by side, from their scores on the same hidden records."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from donorpool._util.arrays import Floats, Ints, group_sums
from donorpool.classes.vectors import FEW_VALUES
from donorpool.columns.column import Column
from donorpool.evaluation.forecasts import BINS, Scored
from donorpool.spec.saved_classes import FEWEST_TO_SHOW


def measures_of(target: Column) -> tuple[list[str], Floats]:
    """What bias is measured on: a quantity's value, or the indicators of the commonest categories."""
    if target.is_quantity:
        return ["mean"], np.nan_to_num(target.numbers)[None]
    common = np.sort(np.argsort(-target.counts[1:], kind="stable")[:FEW_VALUES] + 1)
    return target.labels.gather(common).to_list(), (np.arange(target.size) == common[:, None]).astype(
        np.float64
    )


@dataclass(frozen=True)
class Hidden:
    """The hidden records of all rounds, in turn. One may be hidden more than once."""

    records: Ints
    weights: Floats

    def mean(
        self, values: Floats, domain: Ints | None = None, domains: int = 1, influence: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """By row of `values` and domain, the weighted mean and its standard error, with records as units."""
        domain = np.zeros(len(self.records), np.int64) if domain is None else domain
        _, first, record = np.unique(self.records, return_index=True, return_inverse=True)
        mass = np.bincount(domain, self.weights, domains)
        mass = np.where(mass > 0, mass, np.nan)
        mean = group_sums(domain, values * self.weights, domains) / mass
        residuals = group_sums(record, (values - mean[:, domain]) * self.weights, len(first))
        if influence is not None:  # a record that is both hidden and a donor cancels much of its own error
            influence = influence.copy()
            influence[:, self.records[first]] += residuals
            return mean, np.sqrt((influence**2).sum(axis=1, keepdims=True)) / mass
        count = np.bincount(domain[first], minlength=domains)
        inflation = count / np.where(count > 1, count - 1, np.nan)
        return mean, np.sqrt(group_sums(domain[first], residuals**2, domains) * inflation) / mass


def pooled(rounds: Sequence[Scored]) -> Scored:
    return Scored(
        loss=np.concatenate([scored.loss for scored in rounds]),
        error=np.hstack([scored.error for scored in rounds]),
        imputed=np.sum([scored.imputed for scored in rounds], axis=0),
        calibration=np.sum([scored.calibration for scored in rounds], axis=0),
        influence=np.sum([scored.influence for scored in rounds if scored.influence is not None], axis=0),
    )


def ranking(
    target: Column, hidden: Hidden, scores: dict[str, Scored], baseline: str, domains: pl.DataFrame
) -> pl.DataFrame:
    """A row for each method, best first."""
    loss, loss_se = (found[:, 0] for found in hidden.mean(np.array([s.loss for s in scores.values()])))
    best = list(scores.values())[int(loss.argmin())].loss
    gap, gap_se = (found[:, 0] for found in hidden.mean(np.array([s.loss - best for s in scores.values()])))
    true = np.bincount(target.codes[hidden.records], hidden.weights, target.size)
    base, rows = loss[list(scores).index(baseline)], []
    for index, (name, scored) in enumerate(scores.items()):
        bias, bias_se = (found[:, 0] for found in hidden.mean(scored.error, influence=scored.influence))
        worst, excess = int(np.abs(bias).argmax()), (scored.imputed - true) / true.sum()
        own = domains.filter(pl.col("method") == name)
        rows.append(
            {
                "method": name,
                "crps" if target.is_quantity else "brier": loss[index],
                "se": loss_se[index],
                "relative": loss[index] / base if base else 1.0,
                "behind": gap[index],
                "behind_se": gap_se[index],
                "bias": bias[worst],
                "bias_se": bias_se[worst],
                "domain_bias": np.average(own["bias"] ** 2, weights=own["hidden"]) ** 0.5
                if own.height
                else None,
                "distance": np.abs(excess.cumsum()).max() if target.is_quantity else np.abs(excess).sum() / 2,
                "miscalibration": np.abs(np.subtract(*scored.calibration)).sum() / (2 * true.sum()),
            }
        )
    table = pl.DataFrame(rows, schema_overrides={"domain_bias": pl.Float64}).fill_nan(None)
    table = table.sort("behind", maintain_order=True)
    return table.insert_column(0, table["behind"].rank("min").cast(pl.Int64).alias("rank"))


def domain_biases(
    target: Column, hidden: Hidden, scores: dict[str, Scored], columns: Sequence[Column]
) -> pl.DataFrame:
    """A row for each method, domain and measure. A domain with under five hidden records is left out."""
    names, measures = measures_of(target)
    texts = dict.fromkeys(("method", "column", "domain", "measure"), pl.String)
    schema = {**texts, "hidden": pl.Int64, **dict.fromkeys(("true", "bias", "se"), pl.Float64)}
    parts = [pl.DataFrame(schema=schema)]
    for column in columns:
        domain = column.codes[hidden.records]
        count = np.bincount(column.codes[np.unique(hidden.records)], minlength=column.size)
        measure, level = np.nonzero(np.tile(count >= FEWEST_TO_SHOW, (len(names), 1)))
        true, _ = hidden.mean(measures[:, target.codes[hidden.records]], domain, column.size)
        for name, scored in scores.items() if len(level) else ():
            bias, error = hidden.mean(scored.error, domain, column.size)
            labels = [
                [name] * len(level),
                [column.name] * len(level),
                column.labels.gather(level),
                pl.Series(names).gather(measure),
            ]
            figures = [count[level], *(values[measure, level] for values in (true, bias, error))]
            parts.append(pl.DataFrame(dict(zip(schema, labels + figures, strict=True)), schema))
    return pl.concat(parts)


def calibration_table(scores: dict[str, Scored]) -> pl.DataFrame:
    rows = [
        (
            name,
            tenth / BINS,
            (tenth + 1) / BINS,
            *(scored.calibration[:, tenth] / scored.calibration[1].sum()).tolist(),
        )
        for name, scored in scores.items()
        for tenth in range(BINS)
    ]
    return pl.DataFrame(rows, ["method", "low", "high", "expected", "observed"], orient="row")
