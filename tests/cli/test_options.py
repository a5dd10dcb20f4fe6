"""The options follow from the declared settings, and the help shows them all."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest
from click.testing import CliRunner

import donorpool as dp
from donorpool.cli import object_options
from donorpool.cli.app import program
from donorpool.cli.job_options import FORMS, JOB_OPTIONS, job_settings_from
from donorpool.cli.options import flag_of, names_of
from donorpool.spec import value_types
from donorpool.spec.job import Job
from donorpool.spec.setting import ValueType, settings_of


def job_from(words):
    context = program.commands["impute"].make_context("impute", ["in.csv", *shlex.split(words)])
    return Job(**job_settings_from(context.params))


def help_of(*command):
    return CliRunner().invoke(program, [*command, "--help"], prog_name="donorpool", terminal_width=78).output


def test_a_setting_declared_in_the_job_becomes_an_option(tmp_path, csv):
    package = shutil.copytree(Path(dp.__file__).parent, tmp_path / "donorpool")
    declarations = package / "spec" / "job.py"
    in_job = "    _: KW_ONLY\n"
    in_step = "\n\ntype Targets"
    text = declarations.read_text(encoding="utf-8")
    text = text.replace(in_job, in_job + '    top_codes: Setting = Setting(types.CODES, "Cap at these.")\n')
    text = text.replace(
        in_step, '    unit: Setting = Setting(types.COLUMN, "Fill by this unit.")\n' + in_step
    )
    declarations.write_text(text, encoding="utf-8")

    def impute(words):
        command = [sys.executable, "-m", "donorpool", "impute", *words.split()]
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    sections = {section.partition(":")[0]: section for section in impute("--help").split("\n\n")}
    assert "--top-codes COLUMN=CODES" in sections["Missing values and scope"]
    assert "Cap at these." in sections["Missing values and scope"]
    assert "--unit COLUMN" in sections["Main options"]

    csv("home,y\na,1\nb,\n")
    impute("in.csv -o out.csv --manifest run.json --target y --top-codes y=8,9 --unit home")
    recipe = json.loads((tmp_path / "run.json").read_text())["recipe"]
    assert recipe["top_codes"] == {"y": ["8", "9"]}
    assert recipe["step"][0]["unit"] == "home"


def test_every_value_type_has_a_form():
    assert {item for item in vars(value_types).values() if isinstance(item, ValueType)} <= set(FORMS)


def test_no_two_settings_share_the_options_of_a_settings_object():
    settings = [*settings_of(Job).values()]
    field_options = names_of(*(FORMS[setting.type].field_options for setting in settings))
    assert len(field_options) == len(set(field_options))
    assert len(names_of(*JOB_OPTIONS.values())) == len(set(names_of(*JOB_OPTIONS.values())))


def test_a_condition_goes_to_the_job_or_to_the_steps_that_it_names():
    job = job_from(
        "--target a,b --block b,c --where 'x > 0' --where 'C: x > 1' "
        "--donors-where 'x::INT > 2' --donors-where 'a: x > 3'"
    )
    assert job.where == "x > 0"
    assert job.steps == (
        dp.Step("a", donors_where="(x::INT > 2) AND (x > 3)"),
        dp.Step(["b", "c"], where="x > 1", donors_where="x::INT > 2"),
    )


# For each settings object: how to find it in a job, the options that call it into being, and for each of
# its fields the options that change it.
OBJECTS = {
    dp.Reading: (
        lambda job: job.reading,
        "",
        {
            "kind": "--kind a=number",
            "exact": "--exact a",
            "encoding": "--encoding cp1252",
            "separator": "--separator tab",
            "decimal": "--decimal ,",
            "dates": "--dates %d/%m/%Y",
            "sheet": "--sheet a",
            "layout": "--layout a.csv",
            "catalog": "--catalog a.sas7bcat",
        },
    ),
    dp.Design: (
        lambda job: job.design,
        "",
        {
            "strata": "--strata a",
            "psu": "--psu a",
            "replicates": "--replicates w* --replication brr",
            "replication": "--replicates w* --replication 0.5,0.25",
            "fay": "--replicates w* --replication fay --fay 0.5",
            "complete": "--complete",
        },
    ),
    dp.Draw: (
        lambda job: job.draw,
        "",
        {"max_uses": "--max-uses 2", "sequential": "--draw sequential", "nearest": "--nearest a"},
    ),
    dp.Learned: (
        lambda job: job.method,
        "--method learned",
        {
            "max_classes": "--max-classes 9",
            "min_donors": "--min-donors 9",
            "own_pool_donors": "--own-pool-donors 9",
        },
    ),
    dp.Cells: (lambda job: job.method, "--method cells", {"min_donors": "--min-donors 9"}),
    dp.Grouping: (
        lambda job: job.method,
        "--grouping a.csv",
        {
            "table": "--grouping b.csv",
            "column": "--grouping-column a",
            "min_donors": "--min-donors 9",
            "special": "--special a=1",
        },
    ),
    dp.Langlet: (
        lambda job: job.method,
        "--method langlet",
        {
            "clusters": "--clusters 9",
            "scores": "--scores p50",
            "special": "--special a=1",
            "min_observations": "--min-observations 9",
            "matrix": "--matrix joint",
            "clustering": "--clustering ward",
            "weighted": "--unweighted",
            "max_classes": "--max-classes 9",
            "min_donors": "--min-donors 9",
            "bands": "--bands 0",
            "curve": "--curve 2,3",
        },
    ),
    dp.Scores: (
        lambda job: job.method.scores,
        "--method langlet --scores shares",
        {
            "statistics": "--scores sd",
            "edges": "--edges 1,2",
            "standardise": "--standardise",
            "also": "--also a",
        },
    ),
    dp.KMeans: (
        lambda job: job.method.clustering,
        "--method langlet --max-passes 300",
        {
            "seeds": "--seeding fastclus",
            "drift": "--no-drift",
            "converge": "--converge 0.5",
            "max_passes": "--max-passes 0",
            "radius": "--radius 0.5",
        },
    ),
}


@pytest.mark.parametrize("kind", OBJECTS)
def test_every_field_of_a_settings_object_is_set_by_an_option(kind):
    object_in, base, words_by_field = OBJECTS[kind]
    assert set(words_by_field) == {field.name for field in fields(kind)}
    default = object_in(job_from(f"--target y {base}"))
    for field, words in words_by_field.items():
        changed = object_in(job_from(f"--target y {base} {words}"))
        assert type(changed) is kind
        assert getattr(changed, field) != getattr(default, field), field


def test_every_option_of_a_settings_object_sets_a_field():
    # This is the one field that two options set, so the table above has only the other.
    seeded = job_from("--target y --method langlet --seed-scores 1,2 --seed-scores 3,4")
    assert seeded.method.clustering.seeds == ((1, 2), (3, 4))
    tried = {word for *_, table in OBJECTS.values() for words in table.values() for word in words.split()}
    groups = [getattr(object_options, name) for name in ("READING", "DESIGN", "DRAW", "METHOD", "LANGLET")]
    assert set(map(flag_of, names_of(*groups))) - tried == {"--seed-scores"}


def test_the_main_command_and_its_main_options_come_first():
    assert help_of().partition("Commands:")[2].split()[0] == "impute"
    headings = [line for line in help_of("impute").splitlines() if line[:1].isalpha()][1:]
    assert headings[0] == "Main options:"
    assert headings[-1].startswith("Langlet")


@pytest.mark.parametrize("name", program.commands)
def test_the_help_fits_the_screen_and_its_examples_parse(name):
    text = help_of(name)
    assert max(map(len, text.splitlines())) <= 80
    lines = text.replace("\\\n", " ").splitlines()
    examples = [shlex.split(line)[2:] for line in lines if line.strip().startswith(f"donorpool {name}")]
    assert examples
    for words in examples:
        program.commands[name].make_context(name, words)
