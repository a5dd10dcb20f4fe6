"""The ways to draw a donor from a pool, as a user states them."""

from dataclasses import dataclass

from donorpool._util.names import Names, as_names
from donorpool.errors import SettingsError, check_choice, check_count, quoted


@dataclass(frozen=True)
class Draw:
    """How a donor is chosen from the pool. By default at random, with replacement, by weight.

    Attributes:
        max_uses: The most recipients that one donor may serve in a step; 1 draws without replacement.
        sequential: Cox's weighted sequential hot deck, which spreads the draws evenly over the pool.
        nearest: Numeric columns on which to take the nearest donor. Ties are drawn at random.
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


DRAWS = {"random": Draw(), "without-replacement": Draw(max_uses=1), "sequential": Draw(sequential=True)}


def as_draw(draw: str | Draw | None) -> Draw:
    if isinstance(draw, Draw):
        return draw
    check_choice("The draw", draw or "random", list(DRAWS))
    return DRAWS[draw or "random"]
