"""Hot deck imputation on learned classes, with every filled value accounted for."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from donorpool.api.ampute import ampute
    from donorpool.api.classes import Classes, build_classes
    from donorpool.api.estimate import estimate
    from donorpool.api.evaluate import evaluate
    from donorpool.api.evaluation import Evaluation
    from donorpool.api.fill import Filled, fill
    from donorpool.api.impute import impute
    from donorpool.api.normal import NormalModel, fit_normal
    from donorpool.api.pool import pool
    from donorpool.api.result import Imputation
    from donorpool.api.run import run
    from donorpool.api.study import Population, Study, study
    from donorpool.api.tree import Comparison, Tree
    from donorpool.api.variables import cluster_variables
    from donorpool.classes.methods import Cells, Grouping, Langlet, Learned, Scores
    from donorpool.clustering.fastclus import KMeans
    from donorpool.errors import (
        DataError,
        DonorpoolError,
        ExtrapolationError,
        FileError,
        NoDonorsError,
        RuleError,
        SettingsError,
    )
    from donorpool.hotdeck.draws import Draw
    from donorpool.jobs.settings import Step
    from donorpool.sampling.design import Design
    from donorpool.studies.amputation import Amputation
    from donorpool.studies.experiment import Factors
    from donorpool.studies.hiding import Holdout
    from donorpool.tables.reading import Reading

__version__ = "0.1.0"
__all__ = [
    "Amputation",
    "Cells",
    "Classes",
    "Comparison",
    "DataError",
    "Design",
    "DonorpoolError",
    "Draw",
    "Evaluation",
    "ExtrapolationError",
    "Factors",
    "FileError",
    "Filled",
    "Grouping",
    "Holdout",
    "Imputation",
    "KMeans",
    "Langlet",
    "Learned",
    "NoDonorsError",
    "NormalModel",
    "Population",
    "Reading",
    "RuleError",
    "Scores",
    "SettingsError",
    "Step",
    "Study",
    "Tree",
    "ampute",
    "build_classes",
    "cluster_variables",
    "estimate",
    "evaluate",
    "fill",
    "fit_normal",
    "impute",
    "pool",
    "run",
    "study",
]
# Start-up is most of a small job, so these load on first use, the lightest first.
_HOMES = (
    "errors",
    "tables.reading",
    "classes.methods",
    "jobs.settings",
    "api.classes",
    "api.impute",
    "api.run",
    "api.evaluate",
    "api.estimate",
    "api.pool",
    "api.variables",
    "api.tree",
    "api.normal",
    "api.fill",
    "api.ampute",
    "api.study",
)


def __getattr__(name: str) -> Any:
    for home in _HOMES if name in __all__ else ():
        if name in (found := vars(import_module(f"donorpool.{home}"))):
            return globals().setdefault(name, found[name])
    raise AttributeError(f"module 'donorpool' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
