import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import donorpool as dp


def test_newborns_and_pregnancies_get_possible_ages(real):
    stays = real("nhds2010")
    hidden = pl.Series(np.random.default_rng(0).random(stays.height) < 0.2)
    masked = stays.with_columns(age=pl.when(~hidden).then("age"))
    filled = dp.impute(masked, "age", by="diagnosis", within="sex", id="id").data.filter(hidden)
    newborns = filled.filter(pl.col("diagnosis").str.starts_with("V3"))["age"]
    pregnancies = filled.filter(pl.col("diagnosis").str.contains("^(6[3-7]|V27)"))["age"]
    assert (newborns > 0).mean() <= 0.002
    assert (~pregnancies.is_between(10, 55)).mean() <= 0.001


def test_real_gaps_in_earnings_are_filled_near_the_offices_own_adjustment(real):
    by = ["occupation", "industry", "education", "status", "hours", "area"]
    filled = dp.impute(real("eph2024q4"), "earnings", by=by, within="sex", id="id", weight="weight").data
    assert (filled["earnings"].null_count(), filled["earnings_imputed"].sum()) == (0, 4275)
    assert np.average(filled["earnings"], weights=filled["weight"]) == pytest.approx(693_153, rel=0.04)


def test_real_gaps_in_marital_status_are_filled(real):
    stays = real("nhds2010")
    filled = dp.impute(stays, "marital", by=["age", "diagnosis", "payer"], within="sex", id="id").data
    assert set(filled["marital"]) == set(stays["marital"].drop_nulls())
    assert (filled.filter("marital_imputed", pl.col("age") < 12)["marital"] == "2").mean() > 0.97


def test_education_is_not_invented_for_children(real):
    people = real("nhanes")
    with pytest.raises(dp.ExtrapolationError, match="Age from 0 to 19"):
        dp.impute(people, "Education", by="Age")
    adults = dp.impute(people, "Education", by="Age", where="Age >= 20").data
    assert adults["Education"].is_null().equals(people["Age"] < 20)


def test_a_statistical_offices_text_file_changes_only_where_filled(data_folder, tmp_path):
    source = data_folder / "formats" / "indec_eph_2023q1_head.txt"
    result = dp.impute(source, "P21", by=["NIVEL_ED", "CAT_OCUP", "IPCF"], within="CH04", missing={"P21": -9})
    result.save(tmp_path / "out.txt")
    before, after = (
        pl.read_csv(p, separator=";", infer_schema=False) for p in (source, tmp_path / "out.txt")
    )
    assert after.drop("P21", "P21_imputed", "P21_donor").equals(before.drop("P21"))
    assert (
        after["P21"]
        .ne_missing(before["P21"])
        .equals(before["P21"].eq_missing("-9") | before["P21"].is_null())
    )


@pytest.mark.parametrize("name", ["accuracy", "bias"])
def test_the_independent_yardstick_passes(data_folder, name):
    run = subprocess.run([sys.executable, "-B", data_folder.parent / "yardstick" / f"{name}.py"], check=False)
    assert run.returncode == 0


def test_langlets_r_squared_on_the_discharges(real):
    stays = real("nhds2010")
    job = {"by": "diagnosis", "within": "sex"}
    curve = dict(dp.build_classes(stays, "age", **job, method="langlet").fit.curve)
    assert curve[36] >= 0.995
    assert curve[15] >= 0.985
    chapters = dp.Grouping(Path(__file__).parents[2] / "examples" / "icd9-chapters.csv")
    assert 0.5 < dp.build_classes(stays, "age", **job, method=chapters).r_squared["pooled"] < 0.85


@pytest.mark.parametrize(
    ("name", "target", "by", "share", "order"),
    [
        ("nhds2010", "age", "diagnosis", 0.2, ["langlet", "cells"]),
        ("nhds2010", "age", "diagnosis", 0.9, ["langlet", "cells"]),
        ("nhds2010", "age", "diagnosis payer marital admission", 0.2, ["cells", "langlet"]),
        ("nhds2010", "days", "diagnosis age admission", 0.2, ["langlet", "cells"]),
        ("gss_wages", "income", "occupation education age status", 0.2, ["langlet", "cells"]),
    ],
)
def test_evaluate_orders_the_methods_as_the_yardstick_does(real, name, target, by, share, order):
    result = dp.evaluate(real(name), target, by=by.split(), within="sex", id="id", holdout=dp.Holdout(share))
    assert [method for method in result.table["method"] if method != "no classes"] == ["learned", *order]


def test_evaluate_finds_cells_and_langlet_tied_on_earnings(real):
    """The yardstick has them 0.7% apart, and its own order changes with its split."""
    by = ["occupation", "industry", "education", "status", "hours", "area"]
    table = dp.evaluate(real("eph2024q4"), "earnings", by=by, within="sex", id="id").table
    behind = dict(table.select("method", "behind").rows())
    assert table["method"][0] == "learned"
    assert abs(behind["cells"] - behind["langlet"]) < 2 * table["behind_se"].max()
