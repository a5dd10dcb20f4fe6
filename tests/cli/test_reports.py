import json

import pytest

import donorpool as dp
from donorpool.cli.app import program

JOB = "in.csv --target age --by diagnosis"


@pytest.fixture(autouse=True)
def folder(stays, tmp_path, monkeypatch):
    stays[:300].write_csv(tmp_path / "in.csv")
    monkeypatch.chdir(tmp_path)


def run(words):
    program(words.split(), standalone_mode=False)


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        (f"impute {JOB} -o out.csv", "Imputation of age in in.csv"),
        (f"classes {JOB}", "Classes for age"),
        (f"evaluate {JOB} --within sex --rounds 2", "Bias by domain"),
        ("varclus in.csv --columns id,age,days --cut 2 --compare-missing pairwise", "The two trees"),
        ("study in.csv --variables id,age,days --replicates 2", "Trees kept"),
        ("study --paper --replicates 1", "Table 5"),
    ],
)
def test_each_command_writes_a_report(words, shown, tmp_path, capsys):
    run(f"{words} --report page.html")
    assert capsys.readouterr().out.endswith("page.html\n")
    assert shown in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("command", ["impute -o out.csv", "classes", "evaluate", "varclus", "study"])
@pytest.mark.parametrize(
    ("name", "complaint"),
    [("a.pdf", "End it with"), ("no/a.html", "does not exist"), ("in.html", "an input")],
)
def test_the_destination_is_checked_before_the_input_is_read(command, name, complaint):
    with pytest.raises(dp.FileError, match=complaint):
        run(f"{command} in.html --report {name}")


def test_a_rivals_folder_stays_off_the_page(stays, tmp_path):
    dp.build_classes(stays[300:600], "age", by="diagnosis").save(tmp_path / "old.json")
    program(
        [*f"evaluate {JOB} --report a.html --classes".split(), str(tmp_path / "old.json")],
        standalone_mode=False,
    )
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "old.json" in page
    assert tmp_path.name not in page


def test_a_recipe_and_its_manifest_write_the_same_report(tmp_path):
    (tmp_path / "job.toml").write_text(
        'input = "in.csv"\ntarget = "age"\noutput = { report = "a.html", manifest = "run.json" }'
    )
    run("run job.toml")
    first = (tmp_path / "a.html").read_bytes()
    assert json.loads((tmp_path / "run.json").read_text())["recipe"]["output"]["report"] == "a.html"
    (tmp_path / "a.html").unlink()
    run("run run.json")
    assert (tmp_path / "a.html").read_bytes() == first
