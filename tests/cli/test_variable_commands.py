import json

import numpy as np
import polars as pl

import donorpool as dp
from donorpool.varclus.paper import CASES

POPULATION = dp.Population([10] * 5, CASES["A"].covariance.tolist(), 200)
ITEMS = dp.ampute(pl.DataFrame(POPULATION.sample(np.random.default_rng(0)), list("abcde")), 0.1)


def test_varclus_gives_what_python_gives(cli, tmp_path):
    ITEMS.write_csv(tmp_path / "items.csv")
    words = "--similarity affinity --bootstrap 5 --cut 2 --plot t.svg --pairs p.parquet "
    words += "--compare-missing listwise --tanglegram c.png"
    run = cli("varclus", "items.csv", *words.split())
    tree = dp.cluster_variables(ITEMS, similarity="affinity", bootstrap=5)
    assert run.stdout.startswith(tree.summary(2))
    assert "The trees are" in run.stdout
    assert pl.read_parquet(tmp_path / "p.parquet").equals(tree.pairs)
    assert b"<svg" in (tmp_path / "t.svg").read_bytes()
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")


def test_fill_gives_what_python_gives(cli, tmp_path):
    ITEMS.write_parquet(tmp_path / "items.parquet")
    assert cli("fill", "items.parquet", "-o", "out.parquet").returncode == 0
    assert pl.read_parquet(tmp_path / "out.parquet").equals(dp.fill(ITEMS).data)


def test_study_gives_what_python_gives(cli, tmp_path):
    (tmp_path / "p.json").write_text(json.dumps(vars(POPULATION)))
    run = cli(
        "study",
        "--population",
        "p.json",
        "--columns",
        "X1,X2",
        "--mechanism",
        "mar",
        "--rates",
        "0.1",
        "--replicates",
        3,
    )
    expected = dp.study(POPULATION, ["X1", "X2"], factors=dp.Factors([0.1]), how="mar", replicates=3)
    assert run.stdout.startswith(expected.summary())
    assert "Table 5" in cli("study", "--paper", "--replicates", 2).stdout
    assert cli("study").returncode == 2
