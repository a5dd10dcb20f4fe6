import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import donorpool as dp
from donorpool.sampling.keys import RecordKeys, id_keys
from donorpool.sampling.mixer import mix, stream_of, uniform
from donorpool.sampling.ordering import order_by_key


def keys(ids):
    return id_keys(pl.Series("id", ids), str).values.tolist()


def splitmix(counter):
    z = (counter + 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def test_the_mixer_gives_the_published_sequence():
    counters = np.array([(1234567 + step * 0x9E3779B97F4A7C15) % 2**64 for step in range(3)], np.uint64)
    assert mix(counters).tolist() == [6457827717110365317, 3203168211198807973, 9817491932198370423]


def test_draws_are_uniform_and_streams_unrelated():
    first, second = (uniform(mix(np.arange(50_000)), stream_of("draw", seed)) for seed in (0, 1))
    assert stats.kstest(first, "uniform").pvalue > 0.01
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.015


def test_an_id_has_one_key_however_it_is_stored():
    assert keys([7, -3]) == keys([7.0, -3.0]) == keys(["7", "-3"]) == keys([" 7.0", "-3", "x"])[:2]
    assert len(set(keys(["7", "007", "+7", "7.5", "9007199254740993", "9007199254740992"]))) == 6


@given(st.lists(st.text(min_size=0, max_size=40).map(lambda text: f"<{text}>"), min_size=1, unique=True))
def test_text_keys_follow_the_documented_recipe(ids):
    def digest(text):
        data = text.encode()
        state = splitmix(len(data))
        for start in range(0, len(data), 8):
            state = splitmix(state ^ int.from_bytes(data[start : start + 8], "little"))
        return splitmix(state)

    assert keys(ids) == [digest(text) for text in ids]


@given(
    st.lists(st.tuples(st.integers(0, 3), st.sampled_from([0, 1, 2, 2**40, 2**63, 2**64 - 1])), max_size=40)
)
def test_records_sort_by_group_then_key_then_id(rows):
    groups = np.array([r[0] for r in rows], np.int16)
    values = np.array([r[1] for r in rows], np.uint64)
    ids = pl.Series([f"{99 - index}" for index in range(len(rows))], dtype=pl.String)
    expected = sorted(range(len(rows)), key=lambda index: (*rows[index], ids[index]))
    assert order_by_key(groups, RecordKeys(values, ids)).tolist() == expected


def test_some_records_of_a_long_file_are_ordered_as_by_a_plain_sort():
    random = np.random.default_rng(0)
    groups = random.zipf(1.3, 600_000) % 500
    among = random.random(600_000) < 0.9
    keys = random.integers(2**64, size=300_000, dtype=np.uint64).repeat(2) ^ random.integers(
        4, size=600_000, dtype=np.uint64
    )
    expected = np.lexsort((keys, groups))
    assert np.array_equal(
        order_by_key(groups, RecordKeys(keys), (among, np.bincount(groups[among]))), expected[among[expected]]
    )


@pytest.mark.parametrize(
    "spelt", [lambda ids: ids * 2**20, lambda ids: ids, lambda ids: "r" + ids.cast(pl.String)]
)
def test_one_repeated_id_is_found_in_a_long_file(spelt):
    ids = pl.Series("id", np.random.default_rng(0).permutation(600_000) - 5)
    assert len(np.unique(id_keys(spelt(ids), str).values)) == 600_000
    with pytest.raises(dp.DataError, match=r"In 599999, .* from row 8"):
        id_keys(spelt(ids.scatter(599_999, ids[7])), str)
