"""The ways to form classes, and their settings."""

from dataclasses import dataclass
from typing import ClassVar

from donorpool.errors import check_choice, check_count


@dataclass(frozen=True)
class Learned:
    """Cluster cells by the distribution of the target, letting thin cells borrow from related ones.

    Attributes:
        max_classes: A cap on the classes and own pools together. By default, held-out accuracy decides.
        min_donors: The fewest donors in a pool; a thinner one widens. By default 10, or less in a tiny file.
        own_pool_donors: A cell with this many donors keeps its own pool.
    """

    name: ClassVar[str] = "learned"
    max_classes: int | None = None
    min_donors: int | None = None
    own_pool_donors: int = 50

    def __post_init__(self) -> None:
        for option, value in vars(self).items():
            if value is not None:
                check_count(option, value)


@dataclass(frozen=True)
class Cells:
    """The plain cross-classification: each combination of `by` values is a class.

    Attributes:
        min_donors: The fewest donors in a pool; a thinner one widens.
    """

    name: ClassVar[str] = "cells"
    min_donors: int = 1

    def __post_init__(self) -> None:
        check_count("min_donors", self.min_donors)


Method = Learned | Cells
METHODS: dict[str, type[Method]] = {method.name: method for method in (Learned, Cells)}


def as_method(method: str | Method | None) -> Method:
    if isinstance(method, Method):
        return method
    check_choice("The method", method or "learned", list(METHODS))
    return METHODS[method or "learned"]()
