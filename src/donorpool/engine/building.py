"""Building imputation classes without filling anything, and assigning records to existing ones."""

import polars as pl

from donorpool._util.progress import announce
from donorpool.classes.build import build
from donorpool.classes.placement import Placement, place_in_saved
from donorpool.classes.training import Training
from donorpool.dataset.completed import CompletedData
from donorpool.dataset.dataset import Dataset
from donorpool.dataset.opening import open_records
from donorpool.engine.pooling import PoolBuilder
from donorpool.engine.training import cells_of, training_of
from donorpool.errors import quoted
from donorpool.io.opening import Data
from donorpool.io.table import Series
from donorpool.spec.job import Job
from donorpool.spec.methods import Method
from donorpool.spec.plan import ClassPlan
from donorpool.spec.saved_classes import Definition


def build_from(dataset: Dataset, plan: ClassPlan, method: Method) -> tuple[Training, Definition, Placement]:
    """What the classes were built from, the classes, and each record's place in them."""
    announce(f"Forming classes for {quoted(plan.target)}")
    training = training_of(CompletedData(dataset), plan, PoolBuilder(dataset).keys)
    # Making the keys refuses empty or repeated ids, even for a method that needs no key.
    training.keys()
    definition, placement, _ = build(training, method)
    return training, definition, placement


def assign_classes(data: Data, saved: Definition, job: Job) -> Series:
    """Each record's class, or null if it has none. Of the job, only the settings for reading are used."""
    records = open_records(data, [auxiliary.name for auxiliary in saved.auxiliaries], job, [saved])
    _, cells = cells_of(CompletedData(Dataset(records)), saved)
    labels = pl.Series("class", place_in_saved(saved, cells).labels[cells.of_record], pl.Int64)
    return records.table.series_to_native(labels.replace(0, None))
