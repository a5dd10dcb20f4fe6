import pickle

import pytest

import donorpool as dp


@pytest.mark.parametrize("name", [name for name in dp.__all__ if name.endswith("Error")])
def test_an_error_pickles(name):
    copy = pickle.loads(pickle.dumps(getattr(dp, name)("The message.")))
    assert type(copy) is getattr(dp, name)
    assert str(copy) == "The message."
