import pickle
from functools import partial
from itertools import count

import pytest

from donorpool._util.threads import in_background


@pytest.mark.parametrize("worthwhile", [False, True])
def test_background_work_is_done_once(worthwhile):
    deferred = in_background(count().__next__, worthwhile)
    assert [deferred(), deferred()] == [0, 0]


@pytest.mark.parametrize("worthwhile", [False, True])
def test_background_work_pickles_without_its_result(worthwhile):
    deferred = in_background(partial(bytes, 100_000), worthwhile)
    result = deferred()
    pickled = pickle.dumps(deferred)
    assert len(pickled) < 1000
    assert pickle.loads(pickled)() == result
