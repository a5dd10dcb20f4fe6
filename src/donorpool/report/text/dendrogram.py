"""A dendrogram drawn with box-drawing characters, for a terminal."""

from collections import defaultdict
from collections.abc import Sequence

from donorpool.errors import printable
from donorpool.varclus.hierarchy import Hierarchy

# These widths, in characters, keep the names and the drawing within about 80 columns.
WIDTH = 56
LONGEST_NAME = 24
# The character for a cell is found in `_BOX_CHARACTERS` at the sum of the directions in which lines leave it.
_UP = 1
_DOWN = 2
_LEFT = 4
_RIGHT = 8
_BOX_CHARACTERS = " │││─┘┐┤─└┌├─┴┬┼"


def text_dendrogram(tree: Hierarchy, support: Sequence[float] | None) -> list[str]:
    """Draw a line of text for each variable, and an axis of similarity below them.

    A merge's bootstrap support is printed beside the line that ends in that merge.
    """
    leaves = tree.members[-1]
    heights = tree.heights
    span = (heights[-1] - heights[0]) or 1.0
    position = {leaf: (y, 0) for y, leaf in enumerate(leaves)}
    directions = defaultdict[tuple[int, int], int](int)
    percentages: list[list[str]] = [[] for _ in leaves]
    for index, (upper, lower) in enumerate(tree.children):
        merge_x = 2 + round((heights[index] - heights[0]) / span * (WIDTH - 3))
        top = position[upper][0]
        bottom = position[lower][0]
        position[len(leaves) + index] = top, merge_x
        for y, child_x in (position[upper], position[lower]):
            for x in range(child_x, merge_x):
                directions[y, x] |= _RIGHT
                directions[y, x + 1] |= _LEFT
        for y in range(top, bottom):
            directions[y, merge_x] |= _DOWN
            directions[y + 1, merge_x] |= _UP
        # The last merge holds every variable, so its support says nothing.
        if support is not None and index < len(leaves) - 2:
            percentages[bottom].append(f"{support[index]:.0%}")
    names = [printable(name)[:LONGEST_NAME] for name in tree.names_of(leaves)]
    margin = max(map(len, names))
    lines = []
    for y, name in enumerate(names):
        drawing = "".join(_BOX_CHARACTERS[directions[y, x]] for x in range(WIDTH))
        lines.append(f"{name:>{margin}} {drawing} {' '.join(percentages[y])}".rstrip())
    first, last = (f"{1 - height:.4g}" for height in (heights[0], heights[-1]))
    return [*lines, f"{'':{margin}}   {first}{'similarity':^{WIDTH - 2 - len(first) - len(last)}}{last}"]
