import pickle

import polars as pl

from donorpool.edits.formulas import Formula
from donorpool.edits.operands import Operand


def test_a_formula_with_dates_pickles():
    formula = Formula.parse("born > '1970-01-05' AND EXTRACT(year FROM born) = 1970")
    born = Operand(pl.Series([1.0, 10.0, 400.0]), dated=True)
    copy = pickle.loads(pickle.dumps(formula))
    assert copy.holds(lambda _: born, 3).tolist() == [False, True, False]
