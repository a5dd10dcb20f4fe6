"""The commands that analyse variables together: `varclus`, `fill` and `study`."""

from pathlib import Path
from typing import Any

import click
import msgspec

import donorpool
from donorpool.cli.console import print_summary
from donorpool.cli.object_options import READING, READING_HEADING, build_reading
from donorpool.cli.options import MAIN, OUTPUTS, REPORT, Options, command, given, names_of, option
from donorpool.cli.syntax import CODES, COLUMN, COLUMNS, COUNT, FILE, FLAG, NAME, NAMES, NUMBER, NUMBERS
from donorpool.errors import FileError, SettingsError, quoted
from donorpool.io.output import check_destinations, write_all
lazy from donorpool.api.reporting import report_output
lazy from donorpool.api.tree import table_outputs
lazy from donorpool.report.figures.trees import figure_writer
lazy from donorpool.report.pages.tree import tree_page

# These commands use --missing for the treatment of gaps, so the missing-value codes have another name.
_CODES = option("--codes", CODES, "Treat these codes as gaps, as in q1=8,9, or '*=9' for every column.")
_READING = {READING_HEADING: [_CODES, *READING]}
_COLUMNS = [
    option("--columns", COLUMNS, "Use these variables. By default, all numeric columns but ids are used."),
    option("--weight", COLUMN, "Weight the rows by this column."),
]
_SEED = option("--seed", COUNT, "Draw random numbers from this seed (default 0).")
_MEASURES = "pearson (the default), spearman, affinity, signed-affinity or missingness"
_TREATMENTS = "em (the default), listwise, pairwise, ols-fill, em-fill or multiple"


def _reading(options: Options) -> dict[str, Any]:
    """Return the arguments `codes` and `reading` of the Python functions."""
    return {"codes": options["codes"], "reading": build_reading(None, options)}


@command(
    {
        MAIN: [
            *_COLUMNS,
            option("--cut", COUNT, "Cut the tree into this many clusters, and list them."),
            option("--plot", FILE, "Draw the dendrogram in this .svg, .png or .pdf file."),
            REPORT,
        ],
        "Building the tree": [
            option("--similarity", NAME, f"Use {_MEASURES}. A signed one may start with abs- or squared-."),
            option("--linkage", NAME, "Join clusters by average (the default), single or complete linkage."),
            option("--missing", NAME, f"Treat the gaps by {_TREATMENTS}."),
            option("--bootstrap", COUNT, "Measure each branch's support in this many resamples."),
            _SEED,
        ],
        "Comparing two trees": [
            option("--compare", FILE, "Compare with the tree of this other file."),
            option("--compare-missing", NAME, "Compare with the tree under this other treatment of gaps."),
            option("--tanglegram", FILE, "Draw the two trees face to face in this file."),
        ],
        OUTPUTS: [
            option("-o --output", FILE, "Write a table of the branches."),
            option("--pairs", FILE, "Write each pair's similarity, number of rows and height in the tree."),
        ],
    },
    _READING,
)
def varclus(data: Path, cut: int | None, compare: Path | None, **options: Any) -> None:
    """Cluster variables that have gaps, and draw their tree.

    \b
    Examples:
      donorpool varclus items.csv --cut 3 --plot tree.svg
      donorpool varclus items.csv --columns q1,q2,q3 --compare-missing listwise
    """
    destinations = [options[name] for name in ("plot", "tanglegram", "output", "pairs", "report")]
    check_destinations([path for path in destinations if path], [data, compare])
    compares_trees = compare or options["compare_missing"]
    if options["tanglegram"] and not compares_trees:
        raise SettingsError("A tanglegram needs two trees. Add --compare or --compare-missing.")
    shared = given(options, "similarity", "linkage", "weight", "seed") | _reading(options)
    tree = donorpool.cluster_variables(data, **given(options, "columns", "missing", "bootstrap"), **shared)
    text = tree.summary(cut)
    outputs = table_outputs(tree, options["output"], options["pairs"])
    if path := options["plot"]:
        outputs.append((path, figure_writer(tree.plot(clusters=cut), path)))
    comparison = None
    if compares_trees:
        treatment = options["compare_missing"] or options["missing"]
        other = donorpool.cluster_variables(compare or data, tree.columns, missing=treatment, **shared)
        comparison = tree.compare(other, **given(options, "seed"))
        text += f"\n\n{comparison.summary()}"
        if path := options["tanglegram"]:
            outputs.append((path, figure_writer(comparison.plot(), path)))
    outputs += report_output(lambda: tree_page(tree, cut, comparison), options["report"])
    write_all(outputs)
    print_summary(text, *destinations)


_FILL = [
    option("-o --output", FILE, "Write the filled table here.", required=True),
    *_COLUMNS,
    option("--method", NAME, "Predict by em (the default), or by ols from the columns without gaps."),
]


@command({MAIN: _FILL}, _READING)
def fill(data: Path, output: Path, **options: Any) -> None:
    """Fill numeric gaps with predictions from the other columns.

    The predictions are conditional means, which vary less than real values do. To fill with values that were
    reported, use the command 'impute'.

    \b
    Example:
      donorpool fill items.csv -o filled.csv --columns q1,q2,q3
    """
    check_destinations([output], [data])
    filled = donorpool.fill(data, **given(options, "columns", "method", "weight"), **_reading(options))
    filled.save(output)
    print_summary(filled.summary(), output)


_AMPUTATION = [
    option("--mechanism", NAME, "Remove values by the mechanism mcar (the default), mar or mnar."),
    option("--per", NAME, "Take each rate per cell (the default) or per row."),
    option("--strength", NUMBER, "Make mar or mnar this strong (default 2; inf takes the highest rows)."),
    option("--together", FLAG, "Remove the same rows from all the columns."),
]
_LOSING = option("--columns", COLUMNS, "Remove values from these variables. By default all lose values.")
_FACTORS = [
    option("--rates", NUMBERS, "Try these rates of missing values (default 0.1,0.15,0.2)."),
    option("--treatments", NAMES, "Try these treatments: any that 'varclus --missing' takes, and hotdeck."),
    option("--similarities", NAMES, "Try these measures of similarity (default affinity,pearson)."),
    option("--linkages", NAMES, "Try these linkages (default average,single,complete)."),
]
_STUDY = [
    option("--paper", FLAG, "Repeat the published experiment, and compare with its five tables."),
    option("--population", FILE, 'Sample from this JSON file of "mean", "covariance" and "rows".'),
    option("--variables", COLUMNS, "Use these variables. By default, all numeric columns but ids are used."),
    option("--replicates", COUNT, "Repeat the simulation this many times (default 100)."),
    _SEED,
    option("-o --output", FILE, "Write the table of results."),
    REPORT,
]


@command(
    {MAIN: _STUDY, "Removing values": [_LOSING, *_AMPUTATION], "What to compare": _FACTORS},
    _READING,
    click.Argument(["data"], type=FILE.type, required=False, metavar="[INPUT]"),
)
def study(data: Path | None, population: Path | None, output: Path | None, **options: Any) -> None:
    """Simulate how gaps change a tree of variables.

    This removes values from complete data, and counts how often each treatment of the gaps recovers the tree
    of the complete data. Give one of INPUT, --population and --paper.

    \b
    Examples:
      donorpool study items.csv --rates 0.1,0.3 --mechanism mar
      donorpool study --paper --report study.html
    """
    if [data, options["paper"], population].count(None) != 2:
        raise click.UsageError("Give one of INPUT, --population and --paper.")
    check_destinations([path for path in (output, options["report"]) if path], [data, population])
    factors = {name: options[name] for name in names_of(_FACTORS) if options[name]}
    how = given(options, *names_of(_AMPUTATION))
    settings = given(options, "columns", "variables", "replicates", "seed") | _reading(options)
    if factors:
        settings["factors"] = donorpool.Factors(**factors)
    if how:
        settings["how"] = donorpool.Amputation(**how)
    result = donorpool.study(_read_population(population) if population else data, **settings)
    result.save(output, report=options["report"])
    print_summary(result.summary(), output, options["report"])


def _read_population(path: Path) -> donorpool.Population:
    try:
        return donorpool.Population(**msgspec.json.decode(path.read_bytes()))
    except (OSError, TypeError, msgspec.MsgspecError) as error:
        raise FileError(
            f'{quoted(path)} holds no population ({error}). Give JSON with "mean" and "covariance".'
        ) from None
