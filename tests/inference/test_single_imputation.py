import numpy as np
import polars as pl
import pytest

import donorpool as dp

_ = None


@pytest.mark.parametrize(
    ("weights", "mean", "adjusted", "naive"),
    [([1] * 6, 16 / 3, 292 / 135, 44 / 45), ([1, 2, 3, 4, 2, 3], 92 / 15, 2.045387, 0.818537)],
)
def test_the_worked_examples(weights, mean, adjusted, naive):
    table = pl.DataFrame({"y": [2, 4, 6, 8, _, _], "w": weights})
    results = (dp.impute(table, "y", weight="w", method="cells", seed=seed) for seed in range(500))
    result = next(found for found in results if found.audit["value"].to_list() == [4, 8])
    row = dp.estimate(result, "mean", "y").row(0, named=True)
    assert (row["estimate"], row["se"] ** 2, row["naive_se"] ** 2) == pytest.approx(
        (mean, adjusted, naive), 1e-6
    )
    assert row["nonresponse_share"] == pytest.approx(1 - naive / adjusted, 1e-5)
    assert row["imputed_share"] == pytest.approx(sum(weights[4:]) / sum(weights))


def survey(seed, size=240):
    random = np.random.default_rng(seed)
    cell = random.integers(4, size=size)
    table = {"h": random.integers(3, size=size), "u": random.integers(4, size=size), "cell": cell}
    table |= {"d": random.integers(2, size=size), "w": random.uniform(1, 4, size)}
    for name in "yx":
        table[name] = np.where(random.random(size) < 0.3, np.nan, 5 + cell + random.normal(size=size))
    return pl.DataFrame(table, nan_to_null=True)


def jackknife_weights(table):
    for h, units in table.group_by("h", maintain_order=True).agg(pl.col("u").unique()).rows():
        for u in units:
            scale = (
                pl.when(pl.col("h") != h)
                .then(1.0)
                .otherwise((pl.col("u") != u) * len(units) / (len(units) - 1))
            )
            yield (len(units) - 1) / len(units), table.select(pl.col("w") * scale).to_series()


def by_definition(filled, statistic, weights):
    """Each imputed value moves by the change in its cell's mean."""

    def shifted(name):
        reported = ~pl.col(f"{name}_imputed")
        means = [
            (pl.col(name) * w * reported).sum().over("cell") / (w * reported).sum().over("cell")
            for w in (pl.col("r"), pl.col("w"))
        ]
        return pl.col(name) + ~reported * (means[0] - means[1])

    moved = filled.with_columns(r=weights).with_columns(shifted("y"), shifted("x"))
    below = {"total": 1, "mean": pl.col("r").sum(), "ratio": (pl.col("r") * pl.col("x")).sum()}[statistic]
    return moved.group_by("d").agg((pl.col("r") * pl.col("y")).sum() / below).sort("d")[:, 1].to_numpy()


@pytest.mark.parametrize("statistic", ["mean", "total", "ratio"])
@pytest.mark.parametrize("given_weights", [False, True])
def test_the_adjustment_equals_its_definition_replicate_by_replicate(statistic, given_weights):
    table = survey(0)
    factors, weights = zip(*jackknife_weights(table), strict=True)
    table = table.with_columns(own.alias(f"rep{number}") for number, own in enumerate(weights))
    design = dp.Design(replicates="rep*", replication=factors) if given_weights else dp.Design("h", "u")
    result = dp.impute(table, ["y", "x"], by="cell", method="cells", weight="w", design=design)
    found = dp.estimate(result, statistic, ["y", "x"] if statistic == "ratio" else "y", domain="d")
    full = by_definition(result.data, statistic, table["w"])
    squares = [(by_definition(result.data, statistic, own) - full) ** 2 for own in weights]
    assert found["estimate"].to_numpy() == pytest.approx(full)
    assert found["se"].to_numpy() ** 2 == pytest.approx(np.array(factors) @ squares)


def test_a_proportion_is_the_mean_of_its_indicator():
    table = survey(1).with_columns(y=(pl.col("y") > 6).cast(pl.Int8))
    result = dp.impute(table, "y", by="cell", weight="w")
    shares = dp.estimate(result, "proportion", "y")
    mean = dp.estimate(result, "mean", "y")
    assert shares["category"].to_list() == ["0", "1"]
    assert shares["se"].to_list() == pytest.approx([mean["se"][0]] * 2)
    assert shares["estimate"][1] == pytest.approx(mean["estimate"][0])


def test_under_a_design_pools_widen_until_they_span_two_units():
    table = pl.DataFrame({"cell": list("aaabbbb"), "u": [1, 1, 2, 1, 2, 3, 3], "y": [1, 2, _, 3, 4, 5, _]})
    audit = dp.impute(table, "y", by="cell", method="cells", design=dp.Design(psu="u")).audit
    assert audit.select("source", "pool_size").rows() == [("widened", 5), ("own cell", 3)]


@pytest.mark.parametrize("domain", [None, "d"])
def test_a_complete_file_has_only_the_variance_of_its_nonresponse(domain):
    random = np.random.default_rng(0)
    errors = []
    variances = []
    whole = pl.DataFrame({"y": random.normal(size=300), "d": np.arange(300) % 3})
    for seed in range(150):
        holed = whole.with_columns(y=pl.when(pl.Series(random.random(300) > 0.3)).then("y"))
        row = dp.estimate(
            dp.impute(holed, "y", method="cells", seed=seed), "mean", "y", domain=domain, design="complete"
        )[0]
        errors.append(row["estimate"][0] - whole["y"][:: 3 if domain else 1].mean())
        variances.append(row["se"][0] ** 2)
    assert np.mean(variances) / np.mean(np.square(errors)) == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize(
    ("job", "question"),
    [
        ({"draw": "sequential"}, {}),
        ({"draw": dp.Draw(max_uses=2)}, {}),
        ({"draw": dp.Draw(nearest="w")}, {}),
        ({"require": "y < 8"}, {}),
        ({"donors": survey(3)}, {}),
        ({"derive": {"z": "2 * y"}}, {"columns": "z"}),
        ({}, {"statistic": "median"}),
        ({}, {"among": "y > 6"}),
    ],
)
def test_what_one_imputation_cannot_give_is_refused_with_a_way_that_can(job, question):
    with pytest.raises(dp.SettingsError, match="imputations=20"):
        dp.estimate(dp.impute(survey(2), "y", **job), **{"statistic": "mean", "columns": "y"} | question)


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda result: dp.estimate(result, "mean", "x"), "unfilled gaps"),
        (lambda result: dp.estimate(result.data, "mean", "y"), "earlier run"),
        (lambda result: dp.estimate(result, "mean", "y", weight="w"), "same weight"),
        (
            lambda result: dp.estimate(result, "mean", "y", design=dp.Design(["h", "u"], "u")),
            "one primary unit",
        ),
    ],
)
def test_an_estimate_that_would_mislead_is_refused(ask, words):
    with pytest.raises(dp.DonorpoolError, match=words):
        ask(dp.impute(survey(2), "y"))


def test_a_domain_that_the_imputation_ignored_is_noted_until_it_is_used(real, caplog):
    workers = real("eph2024q4")
    job = {"by": ["occupation", "education", "hours"], "weight": "weight"}
    ignored, used = (
        dp.estimate(dp.impute(workers, "earnings", within=within, **job), "mean", "earnings", domain="area")
        for within in (None, "area")
    )
    assert "rerun with it in within" in caplog.text
    assert ignored["note"].count() >= 5
    assert used["note"].count() <= 1
    assert np.corrcoef(ignored["bias"], ignored["estimate"] - used["estimate"])[0, 1] > 0.8


def test_a_steps_where_is_its_population_and_other_gaps_are_errors():
    table = pl.DataFrame({"age": [10] * 4 + [40] * 6, "pay": [0, 0, 0, _, 100, 100, 100, 100, _, _]})
    assert (
        dp.estimate(dp.impute(table, dp.Step("pay", where="age >= 18")), "mean", "pay")["estimate"][0] == 100
    )
    with pytest.raises(dp.DataError, match="1 unfilled gap"):
        dp.estimate(dp.impute(table, dp.Step("pay", recipients_where="age >= 18")), "mean", "pay")


def test_the_cure_for_a_domain_cut_on_a_column_with_rare_levels_is_to_put_it_in_by():
    days = np.append(np.arange(5999) % 100, 101)
    table = pl.DataFrame({"days": days, "y": pl.Series(days * 1.0).scatter(np.arange(0, 6000, 7), None)})
    assert dp.estimate(dp.impute(table, "y"), "mean", "y", among="days > 80")["note"][0].endswith(
        "with it in by."
    )
    assert dp.estimate(dp.impute(table, "y", by="days"), "mean", "y", among="days > 80")["note"][0] is None


def test_a_constant_is_never_noted_as_biased():
    random = np.random.default_rng(0)
    table = pl.DataFrame({"s": random.integers(8, size=3000), "w": random.random(3000) + 0.1})
    table = table.with_columns(k=pl.when(pl.Series(random.random(3000) > 0.3)).then(7.3))
    found = dp.estimate(dp.impute(table, "k", within="s", weight="w"), "mean", "k", domain="s")
    assert (found["note"].count(), found["bias"].abs().max()) == (0, 0)


def test_variances_do_not_depend_on_how_the_replicates_are_batched(monkeypatch):
    result = dp.impute(survey(4), ["y", "x"], by="cell", weight="w", design=dp.Design("h", "u"))
    whole = dp.estimate(result, "ratio", ["y", "x"], domain="d")
    monkeypatch.setattr("donorpool.inference.replicates.BLOCK", 5)
    batched = dp.estimate(result, "ratio", ["y", "x"], domain="d")
    assert batched["se"].to_list() == pytest.approx(whole["se"].to_list(), rel=1e-12)


@pytest.mark.parametrize(
    ("share", "noise", "refused"), [(0.3, 0.3, True), (0.3, 30, False), (0.01, 0.3, False)]
)
def test_one_imputation_is_refused_where_donors_were_chosen_by_imputed_values(share, noise, refused):
    random = np.random.default_rng(0)
    a, x, error = random.normal(size=(3, 1000))
    reported = pl.Series(random.random(1000) > share)
    data = pl.DataFrame({"x": x, "a": a + x / 2, "b": a + noise * error})
    result = dp.impute(data.with_columns(pl.when(reported).then(name).alias(name) for name in "ab"))
    if refused:
        with pytest.raises(dp.SettingsError, match="chosen by other imputed values"):
            dp.estimate(result, "mean", "a")
    else:
        assert dp.estimate(result, "mean", "a")["method"].item() == "Rao-Shao"
