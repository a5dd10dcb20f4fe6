"""The commands that analyse variables together: `varclus`, `fill` and `study`."""

from pathlib import Path
from typing import Any

import click
import msgspec

import donorpool
from donorpool.cli.app import REPORT, command, report
from donorpool.cli.options import FILE, READING, flag, names, numbers, option, reading_arguments
from donorpool.errors import FileError, SettingsError, quoted
from donorpool.io.output import check_destinations, write_all
lazy from donorpool.api.reporting import report_output
lazy from donorpool.api.tree import table_outputs
lazy from donorpool.report.figures.trees import figure_writer
lazy from donorpool.report.pages.tree import tree_page

# These commands use --missing for the treatment of gaps, so --codes replaces that first option for reading.
_READING = [
    option("--codes", "COLUMN=CODES", "Codes that stand for a gap, as in q1=8,9 or '*=9'.", multiple=True),
    *READING[1:],
]
_COLUMNS = [
    option("--columns", "COLUMN", "By default every column of numbers that is not an id.", multiple=True),
    option("--weight", "COLUMN", "Row weights."),
]
_SEED = option("--seed", "N", "By default 0.", default=0)


def _reading(options: dict[str, Any]) -> dict[str, Any]:
    """The arguments `codes` and `reading` of the Python functions, from the command's options."""
    arguments = reading_arguments(options | {"missing": options["codes"]})
    return {"codes": arguments["missing"], "reading": arguments["reading"]}


@command(
    Columns=_COLUMNS,
    Tree=[
        option(
            "--similarity",
            "NAME",
            "pearson (default), spearman, affinity, signed-affinity, missingness; "
            "abs- or squared- goes before a signed one.",
            default="pearson",
        ),
        option("--linkage", "NAME", "average (default), single or complete.", default="average"),
        option("--missing", "NAME", "em (default), listwise, pairwise, ols-fill, em-fill or multiple."),
        option("--bootstrap", "N", "Resamples from which to measure each branch's support.", default=0),
        option("--cut", "N", "List this many clusters.", type=int),
        option("--compare", "FILE", "Compare with the tree of another file.", type=FILE),
        option("--compare-missing", "NAME", "Compare with the tree under another treatment."),
        _SEED,
    ],
    Output=[
        option("--plot", "FILE", "The dendrogram: .svg, .png or .pdf.", type=FILE),
        option("--tanglegram", "FILE", "The two trees compared.", type=FILE),
        option("-o --output", "FILE", "The branches.", type=FILE),
        option("--pairs", "FILE", "Each pair's similarity, rows and height.", type=FILE),
        REPORT,
    ],
    Reading=_READING,
)
def varclus(
    data: Path, cut: int | None, compare: Path | None, compare_missing: str | None, **options: Any
) -> None:
    """Cluster variables that have gaps, and draw their tree."""
    destinations = [options[name] for name in ("plot", "tanglegram", "output", "pairs", "report")]
    check_destinations([path for path in destinations if path], [data, compare])
    if options["tanglegram"] and not (compare or compare_missing):
        raise SettingsError("A tanglegram needs two trees. Add --compare or --compare-missing.")
    shared = {name: options[name] for name in ("similarity", "linkage", "weight", "seed")} | _reading(options)
    tree = donorpool.cluster_variables(
        data, names(options["columns"]), missing=options["missing"], bootstrap=options["bootstrap"], **shared
    )
    text = tree.summary(cut)
    outputs = table_outputs(tree, options["output"], options["pairs"])
    if path := options["plot"]:
        outputs.append((path, figure_writer(tree.plot(clusters=cut), path)))
    comparison = None
    if compare or compare_missing:
        treatment = compare_missing or options["missing"]
        other = donorpool.cluster_variables(compare or data, tree.columns, missing=treatment, **shared)
        comparison = tree.compare(other, seed=options["seed"])
        text += f"\n\n{comparison.summary()}"
        if path := options["tanglegram"]:
            outputs.append((path, figure_writer(comparison.plot(), path)))
    outputs += report_output(lambda: tree_page(tree, cut, comparison), options["report"])
    write_all(outputs)
    report(text, *destinations)


@command(
    Output=[option("-o --output", "FILE", "The filled file.", type=FILE, required=True)],
    Columns=[
        *_COLUMNS,
        option("--method", "NAME", "em (default), or ols on the complete columns.", default="em"),
    ],
    Reading=_READING,
)
def fill(data: Path, output: Path, method: str, weight: str | None, **options: Any) -> None:
    """Fill numeric gaps with conditional means. For real values, use impute."""
    check_destinations([output], [data])
    columns = names(options["columns"])
    filled = donorpool.fill(data, columns, method=method, weight=weight, **_reading(options))
    filled.save(output)
    report(filled.summary(), output)


@command(
    0,
    Population=[
        flag("--paper", "Run the paper's experiment, beside its five tables."),
        option(
            "--population", "FILE", 'JSON with "mean", "covariance" and "rows", in place of INPUT.', type=FILE
        ),
        option(
            "--variables", "COLUMN", "By default every column of numbers that is not an id.", multiple=True
        ),
        option("--replicates", "N", "By default 100.", default=100),
        _SEED,
        option("-o --output", "FILE", "Every verdict's percentage.", type=FILE),
        REPORT,
    ],
    Gaps=[
        option("--columns", "COLUMN", "The variables that lose values; by default all.", multiple=True),
        option("--mechanism", "NAME", "mcar (default), mar or mnar."),
        option("--per", "NAME", "Whether a rate is per cell (default) or row."),
        option("--strength", "X", "Of mar or mnar; by default 2, and inf for the highest rows.", type=float),
        flag("--together", "The columns lose the same rows."),
    ],
    Factors=[
        option("--rates", "NUMBERS", "By default 0.1,0.15,0.2."),
        option("--treatments", "NAMES", "Those of varclus --missing, and hotdeck."),
        option("--similarities", "NAMES", "By default affinity,pearson."),
        option("--linkages", "NAMES", "By default all three."),
    ],
    Reading=_READING,
)
def study(
    data: Path | None, paper: bool, population: Path | None, output: Path | None, **options: Any
) -> None:
    """Measure how often each treatment of gaps recovers the tree of the complete data."""
    if [bool(data), paper, bool(population)].count(True) != 1:
        raise click.UsageError("Give one of INPUT, --population and --paper.")
    check_destinations([path for path in (output, options["report"]) if path], [data, population])
    lists = ("treatments", "similarities", "linkages")
    factors: dict[str, Any] = {name: names([options[name]]) for name in lists if options[name]}
    if options["rates"]:
        factors["rates"] = numbers(options["rates"])
    how = {name: options[name] for name in ("mechanism", "per", "strength") if options[name] is not None}
    if options["together"]:
        how["together"] = True
    result = donorpool.study(
        _read_population(population) if population else data,
        names(options["columns"]),
        factors=donorpool.Factors(**factors) if factors else None,
        how=donorpool.Amputation(**how) if how else "mcar",
        variables=names(options["variables"]),
        replicates=options["replicates"],
        seed=options["seed"],
        **_reading(options),
    )
    result.save(output, report=options["report"])
    report(result.summary(), output, options["report"])


def _read_population(path: Path) -> donorpool.Population:
    try:
        return donorpool.Population(**msgspec.json.decode(path.read_bytes()))
    except (OSError, TypeError, msgspec.MsgspecError) as error:
        raise FileError(
            f'{quoted(path)} holds no population ({error}). Give JSON with "mean" and "covariance".'
        ) from None
