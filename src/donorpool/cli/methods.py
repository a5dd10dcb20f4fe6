"""The options that choose a method and its settings."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, cast

from donorpool.cli.options import FILE, by_column, flag, names, numbers, option
from donorpool.clustering.fastclus import KMeans
from donorpool.errors import SettingsError
from donorpool.spec.methods import METHODS, Grouping, Method, Scores, as_method

METHOD = [
    option("--method", "NAME", f"One of {', '.join(METHODS)}; by default the first."),
    option("--grouping", "FILE", "Your own classes: a table from codes to classes.", type=FILE),
    option("--grouping-column", "COLUMN", "That table's column of classes, if it has others."),
    option("--max-classes", "N", "Cap the classes, own pools included.", type=int),
    option("--min-donors", "N", "Widen any pool with fewer donors.", type=int),
    option("--own-pool-donors", "N", "A cell with this many donors keeps its own pool.", type=int),
]
LANGLET = [
    option("--clusters", "N", "By default 36.", type=int),
    option("--special", "NAME=CODES", "A group set aside, as in newborns=V3*.", multiple=True),
    option("--min-observations", "N", "Smaller cells go to the catch-all; by default 10.", type=int),
    option("--bands", "N", "For a quantity among several --by columns; by default 10.", type=int),
    option("--scores", "NAMES", "Of mean, sd, skewness, shares, p1 to p99; by default mean,sd."),
    option("--edges", "NUMBERS", "Where the bands for shares start; by default at the deciles."),
    flag("--standardise", "Give each score the same variance."),
    option("--also", "COLUMN", "Further variables to score.", multiple=True),
    option("--matrix", "NAME", "How within groups enter: pooled, separate, joint or tested."),
    option("--clustering", "NAME", "kmeans, or ward for a hierarchy."),
    flag("--unweighted", "Count every cell alike."),
    option("--seeding", "NAMES", "Of grid, fastclus, search; by default the better of grid,search."),
    option("--seed-scores", "NUMBERS", "One seed of your own, as in 28,6. Repeat for each.", multiple=True),
    flag("--no-drift", "Skip the pass that updates a seed after each assignment."),
    option("--converge", "X", "FASTCLUS's criterion; by default 0.", type=float),
    option("--max-passes", "N", "By default 300.", type=int),
    option("--radius", "X", "The least distance between fastclus seeds.", type=float),
    option("--curve", "NUMBERS", "Other numbers of clusters for which to report R²."),
]


def chosen_method(given: dict[str, Any]) -> Method | None:
    """The method with the settings that were given; None if the command says nothing about it."""
    options = (str(parameter.name) for parameter in METHOD + LANGLET)
    said = {
        name: given[name] for name in options if given[name] is not False and given[name] not in (None, ())
    }
    if not said:
        return None
    if {"grouping", "method"} <= set(said):
        raise SettingsError("A grouping is a method of its own. Leave out --grouping or --method.")
    method: Any = Grouping if "grouping" in said else type(as_method(said.pop("method", None)))
    settings: dict[str, Any] = {}
    parts: dict[str, dict[str, Any]] = {"scores": {}, "clustering": {}}
    for name, value in said.items():
        part, field, convert = _FIELDS.get(name, ("", name, None))
        if (part or field) not in {known.name for known in fields(method)}:
            raise SettingsError(
                f"--{name.replace('_', '-')} is no setting of the method {method.name}. "
                "Leave it out, or choose its method with --method."
            )
        (parts[part] if part else settings)[field] = convert(value) if convert else value
    if parts["clustering"] and (
        settings.get("clustering", "kmeans") != "kmeans" or {"seeding", "seed_scores"} <= set(said)
    ):
        raise SettingsError(
            "Choose one of --seeding, --seed-scores and --clustering ward, which has no k-means settings."
        )
    settings |= {
        part: kind(**parts[part])
        for part, kind in (("scores", Scores), ("clustering", KMeans))
        if parts[part]
    }
    return cast(Method, method(**settings))


# For each option that is not simply a field: the settings object, the field, and the conversion.
_FIELDS: dict[str, tuple[str, str, Callable[[Any], object] | None]] = {
    "grouping": ("", "table", None),
    "grouping_column": ("", "column", None),
    "special": ("", "special", lambda texts: by_column(texts, "--special newborns=V3*")),
    "unweighted": ("", "weighted", lambda _: False),
    "curve": ("", "curve", lambda text: numbers(text, int)),
    "scores": ("scores", "statistics", lambda text: names([text])),
    "edges": ("scores", "edges", numbers),
    "standardise": ("scores", "standardise", None),
    "also": ("scores", "also", names),
    "seeding": ("clustering", "seeds", lambda text: names([text])),
    "seed_scores": ("clustering", "seeds", lambda texts: [numbers(text) for text in texts]),
    "no_drift": ("clustering", "drift", lambda _: False),
    **{name: ("clustering", name, None) for name in ("converge", "max_passes", "radius")},
}
