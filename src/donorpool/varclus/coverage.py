"""Checking that enough rows report each variable, and each pair of variables, to relate them."""

from itertools import compress

import numpy as np

from donorpool._util.arrays import Floats
from donorpool.dataset.items import Items
from donorpool.errors import DataError, listed, quoted
from donorpool.varclus.normal.moments import pair_counts


def checked_pair_counts(items: Items, *, allow_constant: bool = False) -> Floats:
    """The number of rows that report each pair of variables.

    Raises:
        DataError: If a variable is empty or constant, or if two are never reported together. No treatment
            of gaps can make up for those.
    """
    values, _ = items.rows_with_weight()
    counts = pair_counts(~np.isnan(values))
    if scarce := listed(compress(items.names, np.diag(counts) < (1 if allow_constant else 2))):
        raise DataError(f"Too few values are reported in {scarce}. Choose other columns with --columns.")
    if not allow_constant:
        is_constant = np.fmin.reduce(values) == np.fmax.reduce(values)
        if constant := listed(compress(items.names, is_constant)):
            raise DataError(f"Constant, so like no other variable: {constant}. Choose others with --columns.")
    if not counts.all():
        first, second = (quoted(items.names[index]) for index in np.argwhere(counts == 0)[0])
        raise DataError(
            f"No row reports both {first} and {second}, so nothing shows how they are related. "
            "Leave one out with --columns (Python: columns=)."
        )
    return counts
