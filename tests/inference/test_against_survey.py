"""Without gaps, estimates and standard errors are those of R's package survey."""

import numpy as np
import polars as pl
import pytest

import donorpool as dp

DESIGN = dp.Design("SDMVSTRA", "SDMVPSU")
R_DESIGN = (
    'x <- read.csv("x.csv"); say <- function(e) cat(format(c(coef(e), SE(e)), digits = 15), "");'
    "d <- svydesign(~SDMVPSU, strata = ~SDMVSTRA, weights = ~WTINT2YR, nest = TRUE, data = x);"
)


@pytest.fixture
def people(real, tmp_path):
    people = real("nhanes").with_columns(score=pl.col("WTMEC2YR") / 1000 + pl.col("Age"))
    people.write_csv(tmp_path / "x.csv", null_value="NA")
    return people


def numbers(tables):
    return np.concatenate([np.concatenate([table["estimate"], table["se"]]) for table in tables])


def test_under_the_stratified_cluster_design(people, r):
    expected = r(
        "survey",
        R_DESIGN + "say(svymean(~Age, d)); say(svytotal(~Age, d)); say(svymean(~Race1, d));"
        "say(svyratio(~Age, ~score, d)); say(svyby(~Age, ~Race1, d, svymean));"
        "say(svymean(~BMI, subset(d, !is.na(BMI) & Age > 70))); say(svyquantile(~score, d, 0.9));"
        "cat(format(confint(svymean(~Age, d), df = degf(d)), digits = 15))",
    )
    job = {"design": DESIGN, "weight": "WTINT2YR"}
    found = [
        dp.estimate(dp.impute(people, "Age", **job), "mean", "Age"),
        dp.estimate(people, "total", "Age", **job),
        dp.estimate(people, "proportion", "Race1", **job),
        dp.estimate(people, "ratio", ["Age", "score"], **job),
        dp.estimate(people, "mean", "Age", domain="Race1", **job),
        dp.estimate(people, "mean", "BMI", among="BMI IS NOT NULL AND Age > 70", **job),
        dp.estimate(people, "p90", "score", **job),
    ]
    assert [*numbers(found), found[0]["low"][0], found[0]["high"][0]] == pytest.approx(expected, rel=1e-9)


def test_records_out_of_scope_still_count_in_the_design(people, r):
    expected = r(
        "survey",
        R_DESIGN + "say(svytotal(~Age, subset(d, Age > 78 & Race1 == 'Mexican')));"
        "d <- svydesign(~1, weights = ~WTINT2YR, data = x);"
        "say(svytotal(~Age, subset(d, Age > 78 & Race1 == 'Mexican')))",
    )
    result = dp.impute(people, "Age", weight="WTINT2YR", where="Age > 78 AND Race1 = 'Mexican'")
    found = [dp.estimate(result, "total", "Age", design=design) for design in (DESIGN, None)]
    assert numbers(found) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [("bootstrap", {}), ("BRR", {}), ("Fay", {"fay": 0.3}), ("JK1", {}), ("successive-difference", {})],
)
def test_under_given_replicate_weights(r, tmp_path, kind, settings):
    random = np.random.default_rng(0)
    weights = random.uniform(1, 3, 200)
    table = pl.DataFrame(
        {
            "y": random.normal(size=200),
            "w": weights,
            **{f"w{n}": weights * random.gamma(4, 0.25, 200) for n in range(12)},
        }
    )
    table.write_csv(tmp_path / "x.csv")
    more = {"Fay": ", rho = 0.3", "JK1": ", scale = 11 / 12"}.get(kind, "")
    expected = r(
        "survey",
        'd <- svrepdesign(data = read.csv("x.csv"), repweights = "w[0-9]+", weights = ~w, mse = TRUE,'
        f'type = "{kind}"{more});'
        "cat(format(SE(svymean(~y, d)), digits = 15))",
    )
    design = dp.Design(replicates="w*", replication="sdr" if "-" in kind else kind.lower(), **settings)
    assert dp.estimate(table, "mean", "y", weight="w", design=design)["se"].to_list() == pytest.approx(
        expected
    )
