"""The method in words fit for a quality report. Each sentence follows from a setting that was used."""

from donorpool.api.pages.phrases import joined
from donorpool.classes.methods import Langlet, Method
from donorpool.classes.saved import Definition
from donorpool.errors import counted
from donorpool.hotdeck.draws import Draw
from donorpool.tables.names import without
from donorpool.tables.reading import as_names

_SCORES = {"sd": "standard deviation", "shares": "shares by band"}


def classes_text(definition: Definition, method: Method | None = None, guides: tuple[str, ...] = ()) -> str:
    """`guides` are other targets, which are named together so that steps can share the text."""
    by = without(definition.by, [*definition.useless, *guides])
    guided = bool(without(definition.by, [*definition.useless, *by]))
    columns = joined([*by, *["other columns being filled"] * guided])
    if not columns:
        return "No auxiliary column " + (
            "was found to predict the values." if definition.by else "was named to predict the values."
        )
    if definition.method == "cells":
        return f"Each {'combination' if by[1:] else 'value'} of {columns} formed an imputation class."
    if definition.method == "grouping":
        return f"The imputation classes were a given grouping of {columns}."
    if definition.method == "langlet":
        return _langlet(definition, method if isinstance(method, Langlet) else None, columns)
    own, capped = definition.pooling.own_pool_donors, definition.pooling.max_own_pools is not None
    return (
        f"Imputation classes were learned from the respondents. The cells defined by {columns} were scored by "
        "their distribution of reported values, with small cells borrowing from related ones, and the scores "
        "were clustered by k-means. The number of classes was chosen by accuracy on held-out respondents"
        f"{', under a cap' * capped}. A cell with at least {own} donors kept its own pool"
        f"{', as far as the cap allowed' * capped}."
    )


def _langlet(definition: Definition, method: Langlet | None, columns: str) -> str:
    start = (
        f"Imputation classes were formed by Langlet's method: the cells defined by {columns} were clustered"
    )
    if method is None:
        return f"{start} on statistics of their reported values, and small cells formed a catch-all class."
    statistics = joined(_SCORES.get(name, name) for name in as_names(method.scoring.statistics))
    scores = "shares" if definition.kind == "category" else statistics
    also = f", and those of {joined(as_names(method.scoring.also))}" if method.scoring.also else ""
    how = "Ward's method" if method.clustering == "ward" else "k-means"
    special = f" Set aside as special groups: {joined(method.special)}." if method.special else ""
    return (
        f"{start} by {how} on the {scores} of their reported values{also}"
        f"{', weighted by their size' * method.weighted}. Cells with under {method.min_observations} "
        f"respondents formed a catch-all class.{special}"
    )


def boundary_text(definition: Definition, crossed: bool) -> str:
    """`crossed` says that some recipients did not know their group."""
    if not definition.within:
        return ""
    unknown = ", except where the recipient's own was unknown" * crossed
    return f"A donor always had the same {joined(definition.within)} as its recipient{unknown}."


def draw_text(draw: Draw, weight: str | None) -> str:
    chance = f"with probability proportional to {weight}" if weight else "with equal probability"
    if draw.nearest:
        how = f"as the nearest in the pool on {joined(as_names(draw.nearest))}, with ties drawn {chance}"
    elif draw.sequential:
        how = f"by Cox's sequential hot deck, {f'weighted by {weight}' if weight else 'with equal weights'}"
    else:
        how = f"at random from the pool, {chance}" + " and with replacement" * (draw.max_uses is None)
    if draw.max_uses is None:
        return f"Each donor was chosen {how}."
    return f"Each donor was chosen {how}, and served at most {counted(draw.max_uses, 'recipient')} in a step."
