"""A dendrogram in characters."""

from collections.abc import Sequence
from itertools import pairwise

from donorpool.errors import printable
from donorpool.varclus.hierarchy import Hierarchy

WIDTH = 56
LONGEST_NAME = 24
# By the sum of the arms that meet: up 1, down 2, left 4, right 8.
_JOINTS = " │││─┘┐┤─└┌├─┴┬┼"


def text_dendrogram(tree: Hierarchy, support: Sequence[float] | None) -> list[str]:
    """A line for each variable, and an axis. Support stands on the line that ends in its merge."""
    leaves, heights = tree.members[-1], tree.merges[:, 2]
    low, span = heights[0], (heights[-1] - heights[0]) or 1.0
    line = {leaf: index for index, leaf in enumerate(leaves)}
    column = dict.fromkeys(leaves, 0)
    arms: dict[tuple[int, int], int] = {}
    notes: list[list[str]] = [[] for _ in leaves]

    def join(start: tuple[int, int], end: tuple[int, int], forward: int, backward: int) -> None:
        path = [(y, x) for y in range(start[0], end[0] + 1) for x in range(start[1], end[1] + 1)]
        for here, there in pairwise(path):
            arms[here], arms[there] = arms.get(here, 0) | forward, arms.get(there, 0) | backward

    for index, (upper, lower) in enumerate(tree.children):
        node, x = len(leaves) + index, 2 + round((heights[index] - low) / span * (WIDTH - 3))
        line[node], column[node] = line[upper], x
        for child in (upper, lower):
            join((line[child], column[child]), (line[child], x), 8, 4)
        join((line[upper], x), (line[lower], x), 2, 1)
        if support is not None and index < len(leaves) - 2:
            notes[line[lower]].append(f"{support[index]:.0%}")
    names = [printable(tree.names[leaf])[:LONGEST_NAME] for leaf in leaves]
    pad = max(map(len, names))
    drawn = ["".join(_JOINTS[arms.get((y, x), 0)] for x in range(WIDTH)) for y in range(len(names))]
    rows = [f"{name:>{pad}} {drawn[y]} {' '.join(notes[y])}".rstrip() for y, name in enumerate(names)]
    first, last = (f"{1 - height:.4g}" for height in (heights[0], heights[-1]))
    return [*rows, f"{'':{pad}}   {first}{'similarity':^{WIDTH - 2 - len(first) - len(last)}}{last}"]
