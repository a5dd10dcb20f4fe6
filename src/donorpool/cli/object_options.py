"""The options for the fields of the settings objects: `Reading`, `Design`, `Draw` and the methods.

Each list of options is followed by the function that builds the object from their values. Its first
argument is the value of --method or --draw, and is None for an object that cannot be chosen by name.
"""

from dataclasses import fields, replace
from typing import Any, cast

from donorpool.cli import syntax
from donorpool.cli.options import Options, flag_of, given, names_of, option
from donorpool.cli.syntax import COLUMN, COLUMNS, COUNT, FILE, FLAG, NAME, NAMES, NUMBER, NUMBERS, Syntax
from donorpool.clustering.fastclus import KMeans
from donorpool.errors import SettingsError
from donorpool.io.reading import Reading
from donorpool.sampling.design import REPLICATIONS, Design
from donorpool.spec.draw import Draw, as_draw
from donorpool.spec.methods import Grouping, Method, Scores, as_method


def _kind_by_column(texts: list[str]) -> dict[str, str]:
    return {column: kinds[-1] for column, kinds in syntax.values_by_name(texts).items()}


_KINDS = Syntax("COLUMN=KIND", _kind_by_column, repeats=True, example="age=number")
_SEPARATOR = Syntax("CHAR", lambda text: "\t" if text in ("tab", "\\t") else text)
READING_HEADING = "Reading the input"
READING = [
    option("--kind", _KINDS, "Treat a column as a number or a category, as in ward=category."),
    option("--exact", COLUMNS, "Take these columns literally, so that NA is a value and f differs from F."),
    option("--encoding", NAME, "Read text in this encoding, such as cp1252. The default is UTF-8."),
    option("--separator", _SEPARATOR, "Split fields at this character, or at tab, instead of detecting it."),
    option("--decimal", Syntax("CHAR"), "Take this as the decimal mark where 1,234 is ambiguous."),
    option("--dates", Syntax("PATTERN"), "Read ambiguous dates by this pattern, such as %d/%m/%Y."),
    option("--sheet", NAME, "Read this sheet of a workbook."),
    option("--layout", FILE, "Read fixed-width text by this CSV file of name, start and width."),
    option("--catalog", FILE, "Take value labels from this SAS catalog."),
]


def build_reading(_: None, options: Options) -> Reading:
    return Reading(**given(options, *names_of(READING)))


_NAME_OR_FACTORS = Syntax("NAME", lambda text: text if text[:1].isalpha() else syntax.split_numbers(text))
_REPLICATION_HELP = f"Say how those weights were made ({', '.join(REPLICATIONS)}), or give their factors."
DESIGN = [
    option("--strata", COLUMNS, "These columns define the sample's strata."),
    option("--psu", COLUMNS, "These columns identify the primary sampling units."),
    option("--replicates", COLUMNS, "Use these replicate weights, such as 'repwt*', in place of strata."),
    option("--replication", _NAME_OR_FACTORS, _REPLICATION_HELP),
    option("--fay", NUMBER, "Use this coefficient with Fay's method."),
    option("--complete", FLAG, "Treat the file as a whole population, without sampling error."),
]


def build_design(_: None, options: Options) -> Design | None:
    """Return the design, or None if the options state none, in which case a recipe's design applies."""
    design = Design(**given(options, *names_of(DESIGN)))
    return None if design == Design() else design


DRAW = [
    option("--max-uses", COUNT, "Use each donor at most this many times."),
    option("--nearest", COLUMNS, "Take the donor in the pool that is nearest on these columns."),
]


def build_draw(name: str | None, options: Options) -> Draw:
    draw = as_draw(name)
    if draw.max_uses is not None and options["max_uses"] not in (None, draw.max_uses):
        raise SettingsError("Without replacement, a donor is used once. Leave out --draw or --max-uses.")
    return replace(draw, **given(options, *names_of(DRAW)))


_CODES_BY_GROUP = syntax.CODES._replace(metavar="NAME=CODES", example="newborns=V3*")
_SEEDS = Syntax("NUMBERS", lambda texts: [syntax.split_numbers(text) for text in texts], repeats=True)
_COUNTS = Syntax("NUMBERS", lambda text: syntax.split_numbers(text, int))
METHOD = [
    option("--max-classes", COUNT, "Form at most this many classes, counting single-cell pools."),
    option("--min-donors", COUNT, "Widen any pool that has fewer donors than this."),
    option("--own-pool-donors", COUNT, "Make a cell with this many donors a pool by itself (default 50)."),
    option("--grouping", FILE, "Use your own classes, from this table of codes and their classes."),
    option("--grouping-column", COLUMN, "Take the classes from this column of that table."),
]
LANGLET = [
    option("--clusters", COUNT, "Form this many clusters of cells (default 36)."),
    option("--special", _CODES_BY_GROUP, "Set these codes aside as a class, as in 'newborns=V3*'."),
    option("--min-observations", COUNT, "Send cells with fewer respondents to the catch-all (default 10)."),
    option("--bands", COUNT, "Cut a quantity among several --by columns into this many bands (default 10)."),
    option("--scores", NAMES, "Score cells by mean,sd (the default), skewness, shares or p1 to p99."),
    option("--edges", NUMBERS, "Start the bands for shares at these values (default the deciles)."),
    option("--standardise", FLAG, "Give every score the same variance."),
    option("--also", COLUMNS, "Score these variables as well as the target."),
    option("--matrix", NAME, "Treat the --within groups as pooled (the default), separate, joint or tested."),
    option("--clustering", NAME, "Cluster by kmeans (the default) or ward."),
    option("--unweighted", syntax.OFF_FLAG, "Count every cell alike, whatever its number of respondents."),
    option("--seeding", NAMES, "Seed by grid, fastclus or search, or try several (default grid,search)."),
    option("--seed-scores", _SEEDS, "Start a cluster at these scores, as in 28,6. Repeat for each cluster."),
    option("--no-drift", syntax.OFF_FLAG, "Do not update the seeds during the first pass of k-means."),
    option("--converge", NUMBER, "Stop k-means at this value of FASTCLUS's criterion (default 0)."),
    option("--max-passes", COUNT, "Stop k-means after this many passes (default 300)."),
    option("--radius", NUMBER, "Keep fastclus seeds at least this far apart (default 0)."),
    option("--curve", _COUNTS, "Also report R² for these numbers of clusters."),
]
# An option sets the method's field of the same name, unless it is listed in one of these three mappings from
# option to field. The last two are for the objects in Langlet's fields `scores` and `clustering`.
_METHOD_FIELDS = {"grouping": "table", "grouping_column": "column", "unweighted": "weighted"}
_SCORES_FIELDS = {"scores": "statistics", "edges": "edges", "standardise": "standardise", "also": "also"}
_KMEANS_FIELDS = {"seeding": "seeds", "seed_scores": "seeds", "no_drift": "drift"}
_KMEANS_FIELDS |= {name: name for name in ("converge", "max_passes", "radius")}


def build_method(name: str | None, options: Options) -> Method | None:
    """Return the method with the settings that were given, or None if no option concerns the method."""
    values = given(options, *names_of(METHOD, LANGLET))
    if name is None and not values:
        return None
    if name is not None and "grouping" in values:
        raise SettingsError("A grouping is a method of its own. Leave out --grouping or --method.")
    method: Any = Grouping if "grouping" in values else type(as_method(name))
    settings: dict[str, Any] = {}
    scores: dict[str, Any] = {}
    kmeans: dict[str, Any] = {}
    for key, value in values.items():
        if key in _SCORES_FIELDS:
            field = "scores"
            scores[_SCORES_FIELDS[key]] = value
        elif key in _KMEANS_FIELDS:
            field = "clustering"
            kmeans[_KMEANS_FIELDS[key]] = value
        else:
            field = _METHOD_FIELDS.get(key, key)
            settings[field] = value
        if field not in {known.name for known in fields(method)}:
            raise SettingsError(
                f"{flag_of(key)} is no setting of the method {method.name}. "
                "Leave it out, or choose its method with --method."
            )
    if scores:
        settings["scores"] = Scores(**scores)
    if kmeans:
        if settings.get("clustering", "kmeans") != "kmeans" or {"seeding", "seed_scores"} <= set(values):
            raise SettingsError(
                "Choose one of --seeding, --seed-scores and --clustering ward, which has no k-means settings."
            )
        settings["clustering"] = KMeans(**kmeans)
    return cast(Method, method(**settings))
