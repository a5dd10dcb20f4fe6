import polars as pl
import pytest

import donorpool as dp


@pytest.mark.parametrize(
    ("options", "words"),
    [({"require": "a.b < 3"}, 'double quotes: "a.b"'), ({"id": "house,person"}, "Only one column")],
)
def test_a_name_that_cannot_be_read_as_typed_gets_its_cure(options, words):
    with pytest.raises(dp.SettingsError, match=words):
        dp.impute(pl.DataFrame({"a.b": [1, None], "house": [1, 1], "person": [1, 2]}), "a.b", **options)


def test_a_name_that_a_package_forbids_is_named(tmp_path):
    with pytest.raises(dp.FileError, match=r"Rename 'a\.b',"):
        dp.impute(pl.DataFrame({"y": [1, None], "a.b": [1, 2]}), "y").save(tmp_path / "out.dta")
