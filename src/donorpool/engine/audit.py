"""The audit: the table of fills, with records and donors named as the user's own files name them."""

import numpy as np
import polars as pl

from donorpool.dataset.dataset import Dataset
from donorpool.engine.fills import Fills
from donorpool.engine.values import donor_names


def audit_of(dataset: Dataset, fills: Fills) -> pl.DataFrame:
    """A row for each gap in scope, in each imputation."""
    table = fills.table()
    has_donor = table["donor"].is_not_null()
    donors = donor_names(dataset, table["donor"].drop_nulls().to_numpy())
    place_of_donor = pl.Series(np.cumsum(has_donor.to_numpy()) - 1).set(~has_donor, None)
    names = [*fills.plan.targets, *(derivation.name for derivation in fills.plan.derivations)]
    spellings = {name: own for name in names if (own := dataset.main.table.find(name)) not in (None, name)}
    audit = table.select(
        "imputation",
        dataset.main.ids(table["record"].to_numpy()).alias("record"),
        pl.col("column").replace(spellings),
        "value",
        *(column.gather(place_of_donor) for column in donors),
        "class",
        "source",
        "pool",
        "pool_size",
    )
    return audit if len(fills.imputations) > 1 else audit.drop("imputation")
