import re
import subprocess
import sys

import matplotlib as mpl
import numpy as np
import polars as pl
import pytest

import donorpool as dp
from donorpool.errors import printable
from donorpool.notes import Note
from donorpool.report.pages.html import document
from donorpool.report.pages.page import Page


@pytest.fixture(scope="module")
def result(stays):
    return dp.impute(stays, "age", by="diagnosis", within="sex", id="id")


@pytest.fixture(scope="module")
def method(words):
    return lambda *given, **options: re.search(
        "Missing values of .* from the seed", words(dp.impute(*given, **options).report())
    )[0]


def test_the_figures_agree_with_the_filled_table(result, words):
    assert result.figures == ["distribution", "gaps", "map", "fit", "donors"]
    imputed = result.data.filter("age_imputed")
    assert f"Imputed {imputed.height:,} {imputed['age'].mean():.1f}" in words(result.report())
    bars = result.figure("distribution").axes[0].containers[1]
    assert bars[0].get_width() == pytest.approx((imputed["age"] < 10).mean())
    uses = imputed["age_donor"].value_counts()["count"]
    assert result.figure("donors").axes[0].containers[0][1].get_height() == (uses == 2).sum()
    with pytest.raises(dp.SettingsError, match="Did you mean 'map'"):
        result.figure("maps")


def test_the_map_has_the_moments_of_cells_with_five_respondents(result, ages):
    cells = ages.group_by("diagnosis", "sex").agg(pl.len(), mean=pl.mean("age"), sd=pl.std("age"))
    large = cells.filter(pl.col("len") >= 5).select("mean", "sd").to_numpy()
    dots = np.vstack([drawn.get_offsets() for drawn in result.figure("map").axes[0].collections])
    assert 0.9 * len(large) < len(dots) <= len(large)
    assert np.abs(dots[:, None] - large).sum(axis=2).min(axis=1).max() < 1e-6


def test_the_page_ignores_row_order_and_matplotlibs_settings(result, stays):
    reversed_rows = dp.impute(stays.reverse(), "age", by="diagnosis", within="sex", id="id")
    with mpl.rc_context({"axes.facecolor": "black"}):
        page = reversed_rows.report()
        assert mpl.rcParams["axes.facecolor"] == "black"
    assert page == result.report()
    assert reversed_rows.classes["age"].definition == result.classes["age"].definition


def test_a_notebook_gets_styles_that_stay_inside(result):
    shown = result._repr_html_()
    (css,) = re.findall("<style.*?>(.*?)</style>", shown, re.S)
    selectors = re.findall(r"^\s*([^@/\s}][^{\n]*)\{", css, re.M)
    assert len(selectors) > 40
    assert all(selector.startswith(".donorpool") for selector in selectors)
    assert "<script" not in shown


@pytest.mark.parametrize(
    ("options", "present", "absent"),
    [
        ({}, "No auxiliary column was named", "k-means"),
        ({"by": "sex", "method": "cells", "weight": "days"}, "proportional to days", "learned"),
        ({"draw": "without-replacement"}, "at most 1 recipient", "with replacement"),
        ({"draw": "sequential"}, "Cox's sequential", "at random"),
        ({"draw": dp.Draw(nearest="days")}, "nearest in the pool on days", "at random"),
        ({"by": "diagnosis", "method": dp.Langlet(clustering="ward")}, "by Ward's method", "k-means"),
        ({"imputations": 2}, "imputed 2 times", "too small"),
        ({"require": "age < 200", "derive": {"months": "12 * age"}}, "Under 1 edit rule", "block"),
    ],
)
def test_the_method_is_true_of_the_settings(method, stays, options, present, absent):
    text = method(stays[:150], "age", **options)
    assert present in text
    assert absent not in text


def test_a_block_with_a_date_a_category_and_allowed_gaps(stays, words):
    data = stays[:600].with_columns(
        born=pl.date(2020, 1, 1) - pl.duration(days=365 * pl.col("age") + pl.col("days")),
        stage=(pl.col("age") // 30).replace_strict({0: "young", 1: "middle", 2: "old", 3: "old"}),
        site=pl.when(pl.col("age").is_null() & (pl.col("id") < 30)).then(1).otherwise(2),
    )
    result = dp.impute(data, [["born", "stage"]], by="diagnosis", within="site", allow="gaps")
    text = words(result.report())
    assert re.search(r"Needs attention born and stage: \d gaps? w\w+ left empty and flagged", text)
    assert "born and stage formed a block" in text
    assert re.search(r"19\d\d-01-01 to <19\d\d-01-01", text)
    assert {"patterns", "born/distribution", "stage/map"} <= set(result.figures)


def test_a_file_without_gaps(ages, words):
    result = dp.impute(ages[:50], "age")
    assert "No value was missing in scope" in words(result.report())
    with pytest.raises(dp.SettingsError, match="no figures"):
        result.figure("map")


def test_thousands_of_long_codes_leave_the_page_small():
    random = np.random.default_rng(0)
    code = pl.format("{} with a long description", pl.int_range(pl.len()) % 12_000)
    data = pl.DataFrame({"y": random.normal(size=72_000)}).with_columns(code=code)
    page = dp.build_classes(data, "y", by="code", method="cells").report()
    assert "largest of 12,000 are listed" in page
    assert len(page.encode()) < 1_200_000


def test_targets_beyond_a_dozen_are_brief_but_keep_their_figures():
    random = np.random.default_rng(0)
    data = pl.DataFrame(
        {f"q{n}": [None] * (1 + n // 12) + [*random.normal(size=40)][n // 12 :] for n in range(13)}
    )
    result = dp.impute(data, data.columns, method="cells")
    assert result.report().count("<h3>Reported values") == 12
    assert sum(name.endswith("/distribution") for name in result.figures) == 13


def test_outputs_are_written_all_or_none(ten, tmp_path):
    result = dp.impute(ten, "age")
    with pytest.raises(dp.FileError, match="does not exist"):
        result.save(tmp_path / "out.csv", report=tmp_path / "absent" / "report.html")
    with pytest.raises(dp.FileError, match=r"End it with \.html"):
        result.save(tmp_path / "out.csv", report=tmp_path / "report.pdf")
    assert not list(tmp_path.iterdir())
    assert result.report(tmp_path / "report.html") == (tmp_path / "report.html").read_text(encoding="utf-8")


def test_only_a_report_loads_its_libraries_and_never_pyplot():
    script = (
        "import sys, polars as pl, donorpool as dp, donorpool.cli.commands, donorpool.cli.variable_commands;"
        "loaded = lambda: sorted({'jinja2', 'matplotlib', 'matplotlib.pyplot'} & set(sys.modules));"
        "result = dp.impute(pl.DataFrame({'y': [1, 2, None] * 9}), 'y'); result.summary(); result.classes;"
        "print(loaded()); result.report(); print(loaded())"
    )
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert lines == ["[]", "['jinja2', 'matplotlib']"]


def test_a_note_is_escaped_like_any_other_text():
    page = Page("", "", "", [], [("", Note.safe("<b>\x1b"))], [])
    assert f"<li>&lt;b&gt;{printable('\x1b')}</li>" in document(page)
