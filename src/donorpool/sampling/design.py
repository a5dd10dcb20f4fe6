"""The sample design of a file, as the user states it."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from numbers import Real

import numpy as np

from donorpool._util.arrays import Floats
from donorpool._util.names import Names, as_names, name_key, without
from donorpool.errors import SettingsError, check_choice, listed, quoted

REPLICATIONS = ("bootstrap", "brr", "fay", "jk1", "sdr")


@dataclass(frozen=True)
class Design:
    """How a file was sampled, which determines its standard errors.

    Give strata and primary sampling units (PSUs), or replicate weights, or say that the file is complete.
    The default is a simple random sample. PSUs are treated as drawn with replacement within strata.

    Attributes:
        strata: The columns that define the strata.
        psu: The columns that identify a PSU within its stratum.
        replicates: The columns of replicate weights, or a pattern for their names, such as "repwt*".
        replication: How the replicate weights were made: "bootstrap", "brr" (balanced repeated
            replication), "fay" (Fay's variant of it), "jk1" (the delete-one jackknife) or "sdr" (successive
            difference replication). Alternatively, the factor that multiplies each replicate's squared
            deviation from the full-sample estimate, as one number or one for each replicate.
        fay: Fay's coefficient, at least 0 and under 1. It is required for "fay", and for no other method.
        complete: Whether the file is the whole population, so that nonresponse is the only source of
            variance.

    Raises:
        SettingsError: If the design is described in more than one of the three ways, if only one of
            `replicates` and `replication` is given, or if a value is not among those allowed.

    Example:
        >>> import donorpool as dp
        >>> dp.Design(strata="region", psu="village").names
        ['region', 'village']
        >>> dp.Design(replicates="repwt*", replication="fay", fay=0.5).factors(4).tolist()
        [1.0, 1.0, 1.0, 1.0]
    """

    strata: Names = ()
    psu: Names = ()
    replicates: Names = ()
    replication: str | float | Sequence[float] | None = None
    fay: float | None = None
    complete: bool = False

    def __post_init__(self) -> None:
        for field in ("strata", "psu", "replicates"):
            object.__setattr__(self, field, as_names(getattr(self, field)))
        if not isinstance(self.complete, bool):
            raise SettingsError(f"complete is {quoted(self.complete)}. Give true or false.")
        descriptions = [bool(self.strata or self.psu), bool(self.replicates), self.complete]
        if descriptions.count(True) > 1:
            raise SettingsError(
                "A design has strata and units, or replicate weights, or is complete. Choose one."
            )
        if bool(self.replicates) != (self.replication is not None):
            raise SettingsError(
                "Replicate weights and the way that they were made go together. Give both replicates and "
                f"replication, which is a factor or one of {listed(REPLICATIONS)}."
            )
        if isinstance(self.replication, str):
            check_choice("The replication", self.replication, REPLICATIONS)
        is_fay = isinstance(self.replication, str) and self.replication == "fay"
        has_coefficient = isinstance(self.fay, Real) and 0 <= float(self.fay) < 1
        if is_fay != has_coefficient or (self.fay and not is_fay):
            raise SettingsError(
                "The replication 'fay', and no other, takes a coefficient under 1, as in fay=0.5."
            )

    @property
    def names(self) -> list[str]:
        """The names of the stratum columns, followed by those of the PSU columns."""
        return [*as_names(self.strata), *as_names(self.psu)]

    def replicate_names(self, names: Sequence[str], weight: str | None) -> list[str]:
        """Find the columns of replicate weights in a table.

        Args:
            names: The names of the table's columns.
            weight: The name of the full-sample weight, if any, which is never taken for a replicate weight.

        Returns:
            The names that match `replicates`, each once.

        Raises:
            SettingsError: If there are fewer than two.
        """
        candidates = without(names, [weight or ""])
        columns: list[str] = []
        for pattern in as_names(self.replicates):
            matches = [name for name in candidates if fnmatchcase(name_key(name), name_key(pattern))]
            # A pattern that matches nothing is kept, so that it is later reported as a missing column.
            columns += matches or [pattern]
        if len(set(columns)) < 2:
            raise SettingsError(
                f"{listed(columns)} names under two replicate weights. Name them all, as in 'repwt*'."
            )
        return list(dict.fromkeys(columns))

    def factors(self, count: int) -> Floats:
        """Return the factors in the variance, which is the sum of `factor * (replicate - estimate) ** 2`.

        Args:
            count: The number of replicate weights.

        Returns:
            One factor for each replicate.

        Raises:
            SettingsError: If the factors given in `replication` are negative, all zero, or wrong in number.
        """
        if isinstance(self.replication, str):
            brr_factor = 1 / (count * (1 - (self.fay or 0)) ** 2)
            other_factors = {"bootstrap": 1 / (count - 1), "jk1": (count - 1) / count, "sdr": 4 / count}
            return np.full(count, other_factors.get(self.replication, brr_factor))
        try:
            factors = np.broadcast_to(np.array(self.replication, np.float64), count)
        except TypeError, ValueError:
            factors = np.full(1, np.nan)
        if not (factors >= 0).all() or not factors.any():
            raise SettingsError(
                f"There are {count} replicate weights. Give one positive factor, or one for each."
            )
        return factors


def as_design(design: Design | str | None) -> Design:
    """Return the design that a `design` setting means: a `Design`, "simple", "complete" or None."""
    if isinstance(design, Design):
        return design
    check_choice("The design", design or "simple", ("simple", "complete"))
    return Design(complete=design == "complete")
