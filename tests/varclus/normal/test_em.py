import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import donorpool as dp

_ = None


def holed(seed, rows, width, rate):
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, 1)) + random.normal(5, 1, (rows, width))
    return np.where(random.random(values.shape) < rate, np.nan, values * np.arange(1, width + 1))


def frame(values):
    return pl.DataFrame(values, orient="row")


def textbook_step(values, mean, covariance):
    """One EM step, a row at a time, and the log-likelihood before it."""
    filled = values.copy()
    extra = np.zeros_like(covariance)
    likelihood = 0
    for row in filled:
        m = np.isnan(row)
        o = ~np.isnan(row)
        slopes = np.linalg.solve(covariance[np.ix_(o, o)], covariance[np.ix_(o, m)]).T
        likelihood += (
            stats.multivariate_normal.logpdf(row[o], mean[o], covariance[np.ix_(o, o)]) if o.any() else 0
        )
        row[m] = mean[m] + slopes @ (row[o] - mean[o])
        extra[np.ix_(m, m)] += covariance[np.ix_(m, m)] - slopes @ covariance[np.ix_(o, m)]
    return filled, np.cov(filled.T, ddof=0) + extra / len(values), likelihood


def test_the_apple_data_give_the_closed_form(real):
    model = dp.fit_normal(real("apple"))
    assert model.mean == pytest.approx([14.722222, 49.333333], abs=1e-6)
    assert model.covariance.ravel() == pytest.approx(
        [89.533951, -90.696729, -90.696729, 114.694955], abs=1e-6
    )


@pytest.mark.parametrize(
    ("shape", "complete"),
    [((200, 3, 0.3), _), ((900, 70, 0.08), _), ((400, 12, 0.3), 1), ((400, 12, 0.3), 0)],
)
def test_the_estimate_is_a_fixed_point_of_the_textbook_step(shape, complete):
    values = holed(0, *shape)
    if complete is not None:
        values = np.vstack([values[np.isnan(values).any(axis=1)], holed(1, 1, 12, 0)[:complete]])
    model = dp.fit_normal(frame(values))
    filled, covariance, likelihood = textbook_step(values, model.mean, model.covariance)
    assert model.converged
    assert filled.mean(axis=0) == pytest.approx(model.mean, rel=1e-7)
    assert covariance == pytest.approx(model.covariance, rel=1e-6)
    assert model.log_likelihood == pytest.approx(likelihood)
    assert dp.fill(frame(values)).data[:, : shape[1]].to_numpy() == pytest.approx(filled, abs=1e-5)


def test_em_agrees_with_amelia(r, tmp_path):
    data = frame(holed(0, 500, 6, 0.2)).fill_nan(None).filter(pl.any_horizontal(pl.all().is_not_null()))
    data.write_csv(tmp_path / "x.csv")
    theta = r(
        "Amelia",
        'x <- read.csv("x.csv"); a <- amelia(x, m = 1, boot.type = "none", tolerance = 1e-10, p2s = 0);'
        "cat(format(cov2cor(a$covMatrices[, , 1]), digits = 12))",
    )
    covariance = dp.fit_normal(data).covariance
    ours = covariance / np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
    assert np.sort(ours.ravel()) == pytest.approx(np.sort(theta), abs=1e-3)  # Amelia reorders its columns


@given(st.integers(0, 2**32))
def test_whole_weights_act_as_repeated_rows(seed):
    values = holed(seed, 80, 3, 0.15)
    times = np.random.default_rng(seed).integers(4, size=80)
    weighted = dp.fit_normal(frame(values).with_columns(w=times), weight="w")
    assert weighted.covariance == pytest.approx(
        dp.fit_normal(frame(values.repeat(times, axis=0))).covariance, abs=1e-6
    )


def test_degenerate_tables_get_a_result_and_a_diagnosis():
    values = holed(0, 100, 3, 0)
    values[:, 2] = values[:, 0] + values[:, 1]
    values[:20, 0] = values[20:40, 2] = np.nan
    wide = holed(0, 4, 6, 0)
    wide[0, 0] = wide[1, 3] = np.nan
    for data in (values, wide):
        assert "singular" in dp.fit_normal(frame(data)).summary()
        assert np.isfinite(dp.cluster_variables(frame(data)).similarity).all()
        assert np.isfinite(dp.fill(frame(data)).data[:, : data.shape[1]].to_numpy()).all()


def test_it_says_when_it_does_not_converge(caplog):
    model = dp.fit_normal(frame(holed(0, 100, 4, 0.3)), max_iterations=2)
    assert not model.converged
    assert "did not converge" in model.summary()
    assert "did not converge" in caplog.text


@pytest.mark.parametrize("method", ["ols", "em"])
def test_a_fill_is_the_regression_line_and_is_flagged(method):
    data = pd.DataFrame(
        {"name": list("abcde"), "x": [1, 2, 3, 6, 4], "y": pd.array([2, 4, 7, _, 8], "Int64")}
    )
    filled = dp.fill(data, method=method).data
    assert filled["y"].tolist() == pytest.approx(
        [2, 4, 7, np.polyval(np.polyfit([1, 2, 3, 4], [2, 4, 7, 8], 1), 6), 8]
    )
    assert filled["y_imputed"].tolist() == [False, False, False, True, False]
    assert filled[["name", "x"]].equals(data[["name", "x"]])


@pytest.mark.parametrize("method", ["ols", "em"])
def test_an_empty_row_is_filled_and_counted(method):
    result = dp.fill(pl.DataFrame({"x": [1, 2, 3, _], "y": [2, 4, 7, _]}), method=method)
    assert result.data.row(3)[:2] == pytest.approx((2, 13 / 3))
    assert "1 row reported nothing" in result.summary()


def test_filled_values_never_train_or_donate(csv, tmp_path):
    dp.fill(csv("x;y\n1;1,50\n2;2,50\n3;\n"), method="ols").save(tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "x;y;y_imputed\n1;1,50;false\n2;2,50;false\n3;3,5;true\n"
    assert dp.cluster_variables(tmp_path / "out.csv").counts[0, 1] == 2
    assert dp.build_classes(tmp_path / "out.csv", "y").table["donors"].sum() == 2


def test_a_fill_of_a_wide_table_beats_the_column_means():
    truth = holed(0, 60, 20, 0)
    values = holed(0, 60, 20, 0.25)
    errors = [
        np.mean((guess - truth)[np.isnan(values)] ** 2)
        for guess in (dp.fill(frame(values)).data[:, :20].to_numpy(), np.nanmean(values, axis=0))
    ]
    assert errors[0] < 0.8 * errors[1]
