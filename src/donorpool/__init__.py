"""Hot deck imputation on learned classes, with every filled value accounted for."""

from donorpool.api.classes import Classes, build_classes
from donorpool.api.impute import impute
from donorpool.api.result import Imputation
from donorpool.classes.methods import Cells, Learned
from donorpool.errors import (
    DataError,
    DonorpoolError,
    ExtrapolationError,
    FileError,
    NoDonorsError,
    SettingsError,
)
from donorpool.tables.reading import Reading

__version__ = "0.1.0"
__all__ = [
    "Cells",
    "Classes",
    "DataError",
    "DonorpoolError",
    "ExtrapolationError",
    "FileError",
    "Imputation",
    "Learned",
    "NoDonorsError",
    "Reading",
    "SettingsError",
    "build_classes",
    "impute",
]
