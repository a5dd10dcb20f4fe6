"""How a file was sampled, as the user states it."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from numbers import Real

import numpy as np

from donorpool._util.arrays import Floats
from donorpool._util.names import Names, as_names, name_key
from donorpool.errors import SettingsError, check_choice, listed, quoted

REPLICATIONS = ("bootstrap", "brr", "fay", "jk1", "sdr")


@dataclass(frozen=True)
class Design:
    """By default a simple sample. Primary units are taken as drawn with replacement within strata.

    Attributes:
        strata: The columns that define strata.
        psu: The columns that identify a primary unit within its stratum.
        replicates: Columns of replicate weights, or a pattern such as "repwt*", in place of those two.
        replication: How they were made: "bootstrap", "brr", "fay", "jk1" or "sdr". Or else the factor on
            each squared deviation: one number, or one for each replicate.
        fay: Fay's coefficient.
        complete: The file is a whole population, so that nonresponse is all the variance there is.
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
        if bool(self.strata or self.psu) + bool(self.replicates) + self.complete > 1:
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
        if is_fay != (isinstance(self.fay, Real) and 0 <= float(self.fay) < 1) or (self.fay and not is_fay):
            raise SettingsError(
                "The replication 'fay', and no other, takes a coefficient under 1, as in fay=0.5."
            )

    @property
    def names(self) -> list[str]:
        return [*as_names(self.strata), *as_names(self.psu)]

    def replicate_names(self, names: Sequence[str], weight: str | None) -> list[str]:
        """The table's columns that match, but for the full weight."""
        found: list[str] = []
        for pattern in as_names(self.replicates):
            matches = [
                n
                for n in names
                if fnmatchcase(name_key(n), name_key(pattern)) and name_key(n) != name_key(weight or "")
            ]
            found += matches or [pattern]
        if len(set(found)) < 2:
            raise SettingsError(
                f"{listed(found)} names under two replicate weights. Name them all, as in 'repwt*'."
            )
        return list(dict.fromkeys(found))

    def factors(self, count: int) -> Floats:
        """What multiplies each replicate's squared deviation from the full estimate."""
        if isinstance(self.replication, str):
            named = {"bootstrap": 1 / (count - 1), "jk1": (count - 1) / count, "sdr": 4 / count}
            return np.full(count, named.get(self.replication, 1 / (count * (1 - (self.fay or 0)) ** 2)))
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
    if isinstance(design, Design):
        return design
    check_choice("The design", design or "simple", ("simple", "complete"))
    return Design(complete=design == "complete")
