"""Hot deck imputation on learned classes, with every filled value accounted for."""

# Start-up is most of a small job, so each name loads on its first use.
from donorpool._util.version import __version__ as __version__
lazy from donorpool.api.ampute import ampute
lazy from donorpool.api.classes import Classes, build_classes
lazy from donorpool.api.estimate import estimate
lazy from donorpool.api.evaluate import evaluate
lazy from donorpool.api.evaluation import Evaluation
lazy from donorpool.api.fill import Filled, fill
lazy from donorpool.api.impute import impute
lazy from donorpool.api.normal import NormalModel, fit_normal
lazy from donorpool.api.pool import pool
lazy from donorpool.api.result import Imputation
lazy from donorpool.api.run import run
lazy from donorpool.api.study import Study, study
lazy from donorpool.api.tree import Comparison, Tree
lazy from donorpool.api.variables import cluster_variables
lazy from donorpool.clustering.fastclus import KMeans
lazy from donorpool.errors import (
    DataError,
    DonorpoolError,
    ExtrapolationError,
    FileError,
    NoDonorsError,
    RuleError,
    SettingsError,
)
lazy from donorpool.evaluation.amputation import Amputation
lazy from donorpool.evaluation.holdout import Holdout
lazy from donorpool.io.reading import Reading
lazy from donorpool.sampling.design import Design
lazy from donorpool.spec.draw import Draw
lazy from donorpool.spec.job import Step
lazy from donorpool.spec.methods import Cells, Grouping, Langlet, Learned, Scores
lazy from donorpool.varclus.experiment import Factors
lazy from donorpool.varclus.study import Population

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
