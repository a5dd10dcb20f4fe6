"""The weight and sample design of an estimate, checked against those under which the data were imputed."""

from functools import cache

import numpy as np

from donorpool._util.names import as_names, name_key
from donorpool._util.progress import warn
from donorpool.dataset.dataset import Dataset
from donorpool.dataset.primary_units import units_of
from donorpool.engine.fills import ImputationFills
from donorpool.errors import SettingsError
from donorpool.inference.schemes import GivenWeights, Jackknife, Scheme
from donorpool.sampling.design import Design
from donorpool.sampling.weights import checked_weights


def weight_of_draws(fills: ImputationFills, requested: str | None) -> str | None:
    """The weight by which all donors were drawn. An estimate that used another weight would be biased."""
    names = [target.step.draw_weight for target in fills.targets]
    used = {None if name is None else name_key(name) for name in names}
    if len(used) > 1 or (requested is not None and name_key(requested) not in used):
        raise SettingsError(
            "The donors were not all drawn in proportion to the weight of the estimate, so it would be "
            "biased. Give the same weight to impute."
        )
    return names[0]


def check_imputed_under(design: Design, imputed_under: Design) -> None:
    """Check that several imputations reflect the clustering of the design that an estimate is to use.

    Imputations that ignore the primary sampling units lower the intraclass correlation of the completed data,
    and Rubin's rules then give too small a variance (Reiter, Raghunathan and Kinney 2006).
    """
    if design.psu and _unit_columns(design) != _unit_columns(imputed_under):
        raise SettingsError(
            "These imputations ignored the primary units, so the standard errors would be too small. "
            "Give the same design to impute."
        )
    if design.replicates and not imputed_under.psu:
        warn(
            "Replicate weights do not show which records share a unit, so the imputations could not reflect "
            "that. If the sample is clustered, put the unit or an area in by, or use one imputation."
        )


def _unit_columns(design: Design) -> list[list[str]]:
    return [[name_key(name) for name in as_names(names)] for names in (design.strata, design.psu)]


def replication_scheme(dataset: Dataset, design: Design, weight: str | None) -> Scheme | None:
    """The replicate weights that a design names, or else a jackknife. A complete population has no scheme."""
    main = dataset.main
    if design.complete:
        return None
    if not design.replicates:
        units_by_key = cache(lambda: units_of(main, design, dataset.record_keys().values[: main.size]))
        return Jackknife(units_of(main, design), units_by_key)
    if weight is None or (weights := dataset.weights(weight)) is None:
        raise SettingsError(
            "Replicate weights go with a full weight. Name it with --weight (Python: weight=)."
        )
    names = design.replicate_names(main.table.names, weight)
    main.table.load(names)
    multipliers = np.empty((len(names), main.size))
    for row, name in zip(multipliers, names, strict=True):
        # Replicate weights may be negative, so only those with text or gaps are checked as full weights are.
        stored = main.operand(name).values
        usable = stored.dtype.is_numeric() and not stored.has_nulls()
        row[:] = stored.to_numpy() if usable else checked_weights(main.column(name, "weight"), main.place)
    # Dividing by infinity gives a multiplier of zero to a record that has no weight.
    multipliers /= np.where(weights > 0, weights, np.inf)[: main.size]
    return GivenWeights(multipliers, design.factors(len(names)))
