"""The ways to draw a donor from a pool, as a user states them."""

from dataclasses import dataclass

from donorpool._util.names import Names, as_names
from donorpool.errors import SettingsError, check_choice, check_count, quoted


@dataclass(frozen=True)
class Draw:
    """How a donor is chosen from its pool. The default is at random, with replacement, by weight.

    Attributes:
        max_uses: The most recipients that one donor may serve in a step. With 1, donors are drawn without
            replacement.
        sequential: Whether to use Cox's weighted sequential hot deck, which spreads the draws evenly over
            the pool.
        nearest: Numeric columns on which to take the nearest donor. Ties are broken at random.

    Raises:
        SettingsError: If a value is not valid, or both `sequential` and `nearest` are given.

    Example:
        >>> import polars as pl
        >>> import donorpool as dp
        >>> firms = pl.DataFrame({"staff": [5, 90, 88], "sales": [40, 700, None]})
        >>> dp.impute(firms, "sales", draw=dp.Draw(nearest="staff")).data["sales"].to_list()
        [40, 700, 700]
    """

    max_uses: int | None = None
    sequential: bool = False
    nearest: Names = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "nearest", as_names(self.nearest))
        if self.max_uses is not None:
            check_count("max_uses", self.max_uses)
        if not isinstance(self.sequential, bool):
            raise SettingsError(f"sequential is {quoted(self.sequential)}. Give true or false.")
        if self.sequential and self.nearest:
            raise SettingsError("A draw is either sequential or of the nearest donor. Choose one.")


DRAWS = frozendict(
    {"random": Draw(), "without-replacement": Draw(max_uses=1), "sequential": Draw(sequential=True)}
)


def as_draw(draw: str | Draw | None) -> Draw:
    if isinstance(draw, Draw):
        return draw
    check_choice("The draw", draw or "random", list(DRAWS))
    return DRAWS[draw or "random"]
