import json

import numpy as np
import polars as pl
import pytest

import donorpool as dp
from donorpool.cli.commands import impute


def people(size=300):
    random = np.random.default_rng(0)
    weight = random.normal(70, 10, size)
    return pl.DataFrame(
        {
            "number": random.permutation(size) + 1001,
            "token": [f"K{number:x}" for number in random.permutation(size)],
            "remark": [f"called back on day {row}" if row % 3 else None for row in range(size)],
            "weight": weight,
            "income": random.choice(10**6, size, replace=False),
            "waist": np.where(random.random(size) < 0.2, np.nan, weight + random.normal(size=size)),
            "region": [None if row % 11 == 0 else "NSEW"[row % 4] for row in range(size)],
            "blank": [None] * size,
            "w": random.uniform(1, 2, size),
        }
    ).fill_nan(None)


def test_every_column_with_gaps_is_filled_and_the_summary_says_what_was_left_out():
    data = people().with_columns(visits=pl.concat_list("income"), rep1="w", rep2="w")
    result = dp.impute(data, weight="w", design=dp.Design(replicates="rep*", replication="jk1"))
    assert list(result.classes) == ["waist", "region"]
    assert result.fills.plan.job.by == ("weight", "income")
    filled = result.data.filter("waist_imputed")
    assert np.corrcoef(filled["waist"], filled["weight"])[0, 1] > 0.8
    for line in (
        "as an id: 'number', 'token'",
        "as free text: 'remark'",
        "as empty: 'blank'",
        "as the weight: 'w'",
        "as part of the design: 'rep1', 'rep2'",
        "as nested or binary: 'visits'",
    ):
        assert f"Left out {line}." in result.summary()


def test_a_star_in_by_serves_named_targets():
    data = people()
    by = ["weight", "income", "region", "w"]
    named = dp.impute(data, "waist", by=by).data
    assert dp.impute(data, "waist", by="*").data.equals(named)
    assert dp.impute(data, dp.Step("waist", by="*")).data.equals(named)
    assert dp.build_classes(data, "waist", by="*").table.equals(dp.build_classes(data, "waist", by=by).table)
    assert dp.evaluate(data, "waist", by="*").table.equals(dp.evaluate(data, "waist", by=by).table)


def test_saved_classes_replay_without_a_target():
    result = dp.impute(people())
    assert dp.impute(people(), classes=list(result.classes.values())).data.equals(result.data)


def test_a_file_without_gaps_is_written_unchanged(tmp_path):
    dp.impute(people().drop("remark", "blank")).save(tmp_path / "filled.csv")
    result = dp.impute(tmp_path / "filled.csv")
    assert "There are no gaps to fill" in result.summary()
    assert "as imputation flags: 'waist_imputed', 'waist_donor'" in result.summary()
    outputs = {"audit": "a.csv", "manifest": "m.json", "report": "r.html", "long": "l.csv"}
    result.save(tmp_path / "again.csv", **{role: tmp_path / name for role, name in outputs.items()})
    assert (tmp_path / "again.csv").read_bytes() == (tmp_path / "filled.csv").read_bytes()
    assert dp.run(tmp_path / "m.json", write=False).audit.is_empty()


def test_the_command_needs_no_target_and_its_manifest_names_the_columns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    people().write_csv("in.csv")
    words = ["in.csv", "-o", "out.csv", "--manifest", "m.json", "--where", "waist: weight > 60"]
    impute.main(words, standalone_mode=False)
    filled = pl.read_csv("out.csv")
    assert filled["region"].null_count() == 0
    assert 0 < filled["waist"].null_count() == filled.filter(pl.col("weight") <= 60)["waist"].null_count()
    assert json.loads((tmp_path / "m.json").read_text())["recipe"]["by"] == ["weight", "income", "w"]
    dp.run("m.json", write=False)
    (tmp_path / "job.toml").write_text('input = "in.csv"')
    assert list(dp.run("job.toml").classes) == ["waist", "region"]


def test_a_word_that_may_be_a_gap_is_not_passed_over():
    with pytest.raises(dp.DataError, match="could be a gap or a real category"):
        dp.impute(pl.DataFrame({"colour": ["red", "NA", "blue", "red"]}))


def test_rows_filled_one_at_a_time_draw_independently():
    donors = pl.DataFrame({"group": "a", "y": range(1000)})
    classes = dp.build_classes(donors, "y", by="group")

    def drawn(note):
        row = pl.DataFrame({"group": "a", "y": pl.Series([None], dtype=pl.Int64), "note": note})
        return dp.impute(row, "y", classes=classes, donors=donors).data["y"].item()

    values = [drawn(f"caller {number}") for number in range(30)]
    assert len(set(values)) >= 27
    assert drawn("caller 7") == values[7]


def test_a_manifest_of_another_version_names_the_change(tmp_path):
    people().write_csv(tmp_path / "in.csv")
    dp.impute(tmp_path / "in.csv", "waist").save(manifest=tmp_path / "m.json")
    manifest = json.loads((tmp_path / "m.json").read_text())
    manifest |= {"software": {"donorpool": "0.1.0"}, "result": "0"}
    (tmp_path / "m.json").write_text(json.dumps(manifest))
    with pytest.raises(dp.DataError, match=r"made with donorpool 0\.1\.0, and donorpool .* draws other"):
        dp.run(tmp_path / "m.json")
