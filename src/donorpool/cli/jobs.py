"""The options that describe an imputation, for the commands that run one."""

from typing import Any

import donorpool
from donorpool.cli.methods import LANGLET, METHOD, chosen_method
from donorpool.cli.options import FILE, READING, columns, flag, job_arguments, names, numbers, option
from donorpool.cli.steps import DRAW, STEPS, step_arguments
from donorpool.sampling.design import REPLICATIONS, Design

JOB = {
    "Columns": columns(
        "The column to fill, or several.",
        'Who is in scope: "age >= 20", or for one target "marital: age >= 20".',
    ),
    "Steps": STEPS,
    "Classes": [option("--classes", "FILE", "Replay saved classes.", type=FILE, multiple=True), *METHOD],
    "Draws": [
        *DRAW,
        option(
            "--donors", "FILE", "Draw from these files instead; INPUT may be one.", type=FILE, multiple=True
        ),
        option("--seed", "N", "The same seed gives the same donors; by default 0.", default=0),
        flag("--allow-gaps", "Leave what no donor can fill, and flag it."),
        flag("--allow-extrapolation", "Fill even those who were probably never asked."),
    ],
    "Design": [
        option("--imputations", "M", "Fill the table this many times.", type=int),
        option("--strata", "COLUMN", "The sample's strata.", multiple=True),
        option("--psu", "COLUMN", "Its primary units.", multiple=True),
        option("--replicates", "COLUMNS", "Or its replicate weights, as in 'repwt*'.", multiple=True),
        option("--replication", "NAME", f"How those were made: {', '.join(REPLICATIONS)}, or their factors."),
        option("--fay", "X", "Fay's coefficient.", type=float),
        flag("--complete", "The file is a whole population."),
    ],
    "Reading": READING,
    "Langlet": LANGLET,
}


def design_of(given: dict[str, Any]) -> Design | None:
    said = {name: names(given[name]) for name in ("strata", "psu", "replicates")}
    replication = given["replication"]
    if replication and not replication[0].isalpha():
        replication = numbers(replication)
    design = Design(**said, replication=replication, fay=given["fay"], complete=given["complete"])
    return None if design == Design() else design


def imputed(given: dict[str, Any]) -> donorpool.Imputation:
    return donorpool.impute(
        **job_arguments(given) | step_arguments(given),
        method=chosen_method(given),
        classes=given["classes"],
        donors=given["donors"] or None,
        seed=given["seed"],
        imputations=1 if given["imputations"] is None else given["imputations"],
        design=design_of(given),
        allow=[leave for leave in ("gaps", "extrapolation") if given[f"allow_{leave}"]],
    )
