"""The method in words fit for a quality report. Each sentence follows from a setting that was used."""

from donorpool._util.names import as_names, without
from donorpool.errors import counted
from donorpool.report.pages.phrases import joined
from donorpool.spec.draw import Draw
from donorpool.spec.methods import Langlet, Method
from donorpool.spec.saved_classes import Definition

_SCORES = {"sd": "standard deviation", "shares": "shares by band"}


def cells_text(definition: Definition, guides: tuple[str, ...] = ()) -> str:
    """`guides` are other targets, which are named together so that steps can share the text."""
    used = _cell_columns(definition)
    named = [f"bands of {name}" if name not in definition.by else name for name in without(used, guides)]
    if columns := joined(named + ["other columns being filled"] * (len(named) < len(used))):
        return f"Records were sorted into cells by {columns}."
    return f"No auxiliary column was {'found' if definition.by else 'named'} to predict the values."


def classes_text(definition: Definition, method: Method | None = None) -> str:
    if not _cell_columns(definition):
        return ""
    if definition.method == "cells":
        return "Each cell was an imputation class."
    if definition.method == "grouping":
        return "The imputation classes were a given grouping of the cells."
    if definition.method == "langlet":
        return _langlet(definition, method if isinstance(method, Langlet) else None)
    own, capped = definition.pooling.own_pool_donors, definition.pooling.max_own_pools is not None
    return (
        "Imputation classes were learned from the respondents: cells were scored by their distribution of "
        "reported values, with small cells borrowing from related ones, and the scores were clustered by "
        "k-means. The number of classes was chosen by accuracy on held-out respondents"
        f"{', under a cap' * capped}. Any cell with at least {own} donors was its own pool"
        f"{', as far as the cap allowed' * capped}; other cells drew from their class."
    )


def _cell_columns(definition: Definition) -> tuple[str, ...]:
    return without((auxiliary.name for auxiliary in definition.auxiliaries), definition.within)


def _langlet(definition: Definition, method: Langlet | None) -> str:
    start = "Imputation classes were formed by Langlet's method: cells were clustered"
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
    unknown = ", except where that was unknown" * crossed
    return f"Donors were confined to the recipient's own {joined(definition.within)}{unknown}."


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
