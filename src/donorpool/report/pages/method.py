"""Sentences for a quality report that describe how cells, classes and donors were chosen.

Each function returns an empty text if it has nothing to say under the settings that were used.
"""

from donorpool._util.names import as_names, without
from donorpool.errors import counted
from donorpool.report.indices import indices_of, strongest_columns
from donorpool.report.pages.phrases import joined
from donorpool.spec.draw import Draw
from donorpool.spec.methods import Langlet, Method
from donorpool.spec.saved_classes import Definition

MOST_STRONGEST = 3  # A sentence names at most this many of the indices' columns, and as many products.
_SCORE_NAMES = {"sd": "standard deviation", "shares": "shares by band"}


def index_text(definition: Definition) -> str:
    """Says how indices are fitted, in words that hold for any classes that have them."""
    if not indices_of(definition):
        return ""
    return (
        "Quantities and columns with few categories were combined, by ridge regression among the "
        "respondents, into one to three indices that predict the values, with smooth terms for the strongest "
        "quantities and with products of two columns where the data supported them."
    )


def strongest_text(definition: Definition) -> str:
    """Names the strongest columns in the indices, and the pairs of columns that were multiplied."""
    indices = indices_of(definition)
    if not indices:
        return ""
    names = strongest_columns(definition)
    subject = "The index" if len(indices) == 1 else f"The {len(indices)} indices"
    text = f"{subject} rested on {joined(names[:MOST_STRONGEST])}"
    if len(names) > MOST_STRONGEST:
        text = f"{subject} rested mainly on {joined(names[:MOST_STRONGEST])}, of {len(names):,} columns"
    pairs = [(first.column, second.column) for first, second in indices[0].products]
    pairs.sort(key=lambda pair: sum(map(names.index, pair)))
    if products := joined((f"{first} by {second}" for first, second in pairs), MOST_STRONGEST):
        text += f", with the {'product' if len(pairs) == 1 else 'products'} {products}"
    return f"{text}."


def cells_text(definition: Definition, other_targets: tuple[str, ...] = ()) -> str:
    """Says which columns define the cells. `other_targets` go unnamed, so that steps can share the text."""
    columns = _cell_columns(definition)
    indices = indices_of(definition)
    if not columns and not indices:
        return f"No auxiliary column was {'found' if definition.by else 'named'} to predict the values."
    names = [
        name if name in definition.by else f"bands of {name}" for name in without(columns, other_targets)
    ]
    if len(names) < len(columns):
        names.append("other columns being filled")
    if indices:
        names.insert(0, "narrow bands of each index")
    return f"Records were sorted into cells by {joined(names)}."


def classes_text(definition: Definition, method: Method | None = None) -> str:
    """Says how cells were grouped into classes, in more detail if the `method`'s settings are known."""
    if not _has_cells(definition):
        return ""
    if definition.method == "cells":
        return "Each cell was an imputation class."
    if definition.method == "grouping":
        return "The imputation classes were a given grouping of the cells."
    if definition.method == "langlet":
        return _langlet_text(definition, method)
    choice = "to balance the estimated bias of wide classes against the variance of small ones"
    if definition.version == 1:
        choice = "by accuracy on held-out respondents"
    cap = "" if definition.pooling.max_own_pools is None else ", under a cap"
    return (
        "Imputation classes were learned from the respondents: cells were scored by their distribution of "
        "reported values, with small cells borrowing from related ones, and the scores were clustered by "
        f"k-means. The number of classes was chosen {choice}{cap}."
    )


def own_pools_text(definition: Definition) -> str:
    """Says which cells of learned classes were donor pools by themselves."""
    pooling = definition.pooling
    if pooling.own_pool_donors is None or not _has_cells(definition):
        return ""
    cap = "" if pooling.max_own_pools is None else ", as far as the cap allowed"
    return (
        f"Any cell with at least {pooling.own_pool_donors} donors was its own pool{cap}; other cells drew "
        "from their class."
    )


def _has_cells(definition: Definition) -> bool:
    return bool(_cell_columns(definition) or indices_of(definition))


def _cell_columns(definition: Definition) -> tuple[str, ...]:
    in_cells = (auxiliary.name for auxiliary in definition.auxiliaries if auxiliary.in_cells)
    return without(in_cells, definition.within)


def _langlet_text(definition: Definition, method: Method | None) -> str:
    start = "Imputation classes were formed by Langlet's method: cells were clustered"
    if not isinstance(method, Langlet):
        return f"{start} on statistics of their reported values, and small cells formed a catch-all class."
    statistics = joined(_SCORE_NAMES.get(name, name) for name in as_names(method.scoring.statistics))
    scores = "shares" if definition.kind == "category" else statistics
    also = f", and those of {joined(as_names(method.scoring.also))}" if method.scoring.also else ""
    algorithm = "Ward's method" if method.clustering == "ward" else "k-means"
    weighted = ", weighted by their size" if method.weighted else ""
    special = f" Set aside as special groups: {joined(method.special)}." if method.special else ""
    return (
        f"{start} by {algorithm} on the {scores} of their reported values{also}{weighted}. Cells with under "
        f"{method.min_observations} respondents formed a catch-all class.{special}"
    )


def within_text(definition: Definition, some_unknown: bool = False) -> str:
    """Says which columns a donor had to share. `some_unknown` is whether any recipient lacked them."""
    if not definition.within:
        return ""
    exception = ", except where that was unknown" if some_unknown else ""
    return f"Donors were confined to the recipient's own {joined(definition.within)}{exception}."


def draw_text(draw: Draw, weight: str | None) -> str:
    """Says how each donor was drawn from its pool."""
    chance = f"with probability proportional to {weight}" if weight else "with equal probability"
    if draw.nearest:
        how = f"as the nearest in the pool on {joined(as_names(draw.nearest))}, with ties drawn {chance}"
    elif draw.sequential:
        how = f"by Cox's sequential hot deck, {f'weighted by {weight}' if weight else 'with equal weights'}"
    else:
        how = f"at random from the pool, {chance}{' and with replacement' if draw.max_uses is None else ''}"
    if draw.max_uses is None:
        return f"Each donor was chosen {how}."
    return f"Each donor was chosen {how}, and served at most {counted(draw.max_uses, 'recipient')} in a step."
