import shlex
import subprocess
import sys

import polars as pl
import pytest

import donorpool as dp

JOB = ["--target", "age", "--by", "diagnosis,days", "--within", "sex", "--id", "id"]


def test_the_command_gives_what_python_gives(cli, stays, tmp_path):
    stays.with_columns(pl.col("age").fill_null(999)).write_csv(tmp_path / "stays.csv")
    settings = ["--missing", "age=998,999", "--max-classes", 9]
    run = cli(
        "impute", "stays.csv", "-o", "out.parquet", "--audit", "audit.csv", *JOB, *settings, "--seed", 7
    )
    method = dp.Learned(max_classes=9)
    expected = dp.impute(
        stays,
        "age",
        by=["diagnosis", "days"],
        within="sex",
        id="id",
        seed=7,
        method=method,
        missing={"age": [998, 999]},
    )
    assert run.returncode == 0
    assert run.stdout.startswith(expected.summary())
    assert pl.read_parquet(tmp_path / "out.parquet").equals(expected.data)
    assert pl.read_csv(tmp_path / "audit.csv").equals(expected.audit)

    assert cli("classes", "stays.csv", "-o", "age.json", "--table", "t.csv", *JOB, *settings).returncode == 0
    assert dp.Classes.load(tmp_path / "age.json") == expected.classes["age"]
    replay = ["--target", "age", "--classes", "age.json", "--id", "id", "--seed", 7]
    assert cli("impute", "stays.csv", "-o", "again.parquet", *replay).returncode == 0
    assert pl.read_parquet(tmp_path / "again.parquet").equals(expected.data)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("in.csv -o in.csv", "already an input"),
        ("absent.csv -o out.csv", "does not exist"),
        ("in.csv -o no/out.csv", "does not exist"),
        ("in.csv -o out.csv --by gruop", "Did you mean 'group'"),
        ("in.csv -o out.csv --within group", r"group = 'b\x1b[2J'"),
        ("in.csv -o out.csv --missing 999", "--missing age=999"),
        ("in.csv -o out.csv --method cells --max-classes 3", "--max-classes"),
        ("in.csv -o out.csv --clusters 3", "--method"),
        ("in.csv -o out.csv --method langlet --clustering ward --no-drift", "ward"),
        ("in.csv -o out.csv --classes in.csv", "valid classes"),
        ("in.csv -o out.csv --seed x", "--seed"),
    ],
)
def test_an_error_is_a_message_and_writes_nothing(cli, csv, tmp_path, words, complaint):
    csv("group,y\na,1\nb\x1b[2J,\n")
    run = cli("impute", "--target", "y", *words.split())
    assert run.returncode != 0
    assert run.stdout == ""
    assert complaint in run.stderr
    assert "Traceback" not in run.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_the_demonstration_shows_a_command_that_repeats_it(cli, tmp_path):
    shown = next(line for line in cli("demo").stdout.splitlines() if line.startswith("$ donorpool"))
    filled = tmp_path / "donorpool-demo" / "filled.csv"
    first = filled.read_bytes()
    filled.unlink()
    assert cli(*shlex.split(shown)[2:]).returncode == 0
    assert filled.read_bytes() == first
    assert pl.read_csv(first)["age"].null_count() == 0
    assert (filled.parent / "report.html").is_file()


def test_the_demonstration_spares_a_users_files(cli, csv):
    path = csv("mine", "stays.csv")
    assert cli("demo", ".").returncode == 1
    assert path.read_text() == "mine"


def test_langlets_settings_reach_the_method(cli, stays, tmp_path):
    stays[:3000].write_csv(tmp_path / "a.csv")
    stays[3000:].write_parquet(tmp_path / "b.parquet")
    words = (
        "classes a.csv b.parquet -o c.json --target age --by diagnosis --within sex --method langlet "
        "--clusters 5 --special newborns=V3*,6500 --scores mean,shares --edges 15,65 --standardise "
        "--seeding fastclus --no-drift --converge 0 --matrix joint --unweighted --curve 2,3"
    )
    run = cli(*words.split())
    method = dp.Langlet(
        5, dp.Scores(["mean", "shares"], [15, 65], standardise=True), {"newborns": ["V3*", "6500"]},
        matrix="joint", clustering=dp.KMeans("fastclus", drift=False), weighted=False, curve=[2, 3],
    )  # fmt: skip
    expected = dp.build_classes(stays, "age", by="diagnosis", within="sex", method=method)
    assert dp.Classes.load(tmp_path / "c.json") == expected
    assert run.stdout.startswith(expected.summary())


def test_evaluate_gives_what_python_gives(cli, stays, tmp_path):
    stays.write_csv(tmp_path / "stays.csv")
    run = cli(
        "evaluate",
        "stays.csv",
        *JOB,
        "--rounds",
        1,
        "--pattern",
        "nonresponse",
        "--min-donors",
        30,
        "-o",
        "t.parquet",
    )
    job = {
        "by": ["diagnosis", "days"],
        "within": "sex",
        "id": "id",
        "holdout": dp.Holdout(0.2, "nonresponse", 1),
    }
    expected = dp.evaluate(stays, "age", **job, methods={"your learned": dp.Learned(min_donors=30)})
    assert run.stdout.startswith(expected.summary())
    assert pl.read_parquet(tmp_path / "t.parquet").equals(expected.table)


def test_estimate_gives_the_same_from_options_and_from_a_manifest(cli, stays, tmp_path):
    stays.write_csv(tmp_path / "in.csv")
    job = ["in.csv", "--target", "age", "--by", "diagnosis", "--imputations", 3]
    question = ["--mean", "age", "--percentile", "90,age", "--proportion", "sex", "--ratio", "days,age"]
    assert cli("impute", *job, "--long", "long.parquet", "--manifest", "m.json").returncode == 0
    direct = cli("estimate", *job, *question, "-o", "e.csv")
    repeated = cli("estimate", "m.json", *question)
    assert direct.stdout.startswith(repeated.stdout)
    expected = dp.estimate(
        dp.impute(tmp_path / "in.csv", "age", by="diagnosis", imputations=3), "mean", "age"
    )
    assert pl.read_csv(tmp_path / "e.csv")["se"][0] == pytest.approx(expected["se"][0])
    assert "--seed does not go with" in cli("estimate", "m.json", *question, "--seed", 2).stderr


def test_estimate_runs_a_recipe_on_another_file(cli, csv):
    csv('input = "absent.csv"\ntarget = "y"\n', "job.toml")
    csv("y,x\n4,1\n4,1\n4,2\n,2\n")
    assert "16" in cli("estimate", "job.toml", "--input", "in.csv", "--period", "Q1", "--total", "y").stdout
    assert "--among" in cli("estimate", "in.csv", "--mean", "x", "--where", "x > 1").stderr


def test_the_libraries_are_imported_while_the_garbage_collector_is_off():
    script = (
        "import atexit, gc, sys; from donorpool.cli import main; print('polars' in sys.modules);"
        "is_scanned = lambda: any(item is vars(sys.modules['polars']) for item in gc.get_objects());"
        "atexit.register(lambda: print(is_scanned(), gc.isenabled())); main()"
    )
    lines = subprocess.check_output([sys.executable, "-c", script, "--version"], text=True).splitlines()
    assert [lines[0], lines[-1]] == ["False", "False True"]
