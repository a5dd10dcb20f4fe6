"""Cross-validation: hide reported values, rebuild each method's classes without them, and score its pools."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from donorpool._util.arrays import Ints
from donorpool._util.names import Names, as_names
from donorpool._util.progress import announce
from donorpool.classes.cells import CellTable
from donorpool.classes.training import Training
from donorpool.dataset.all_columns import spelt_out
from donorpool.dataset.completed import CompletedData
from donorpool.dataset.dataset import Dataset
from donorpool.dataset.opening import open_records
from donorpool.engine.pooling import PoolBuilder
from donorpool.engine.training import training_of
from donorpool.errors import DataError, SettingsError, listed, quoted
from donorpool.evaluation.candidates import (
    Candidates,
    candidate_jobs,
    check_built_elsewhere,
    check_comparable,
)
from donorpool.evaluation.holdout import Holdout, hidden_rounds
from donorpool.evaluation.scoring import MethodScores, score_pools
from donorpool.evaluation.tables import HiddenRecords, calibration_table, domain_table, ranking_table
from donorpool.io.opening import Data
from donorpool.spec.job import Job
from donorpool.spec.plan import ClassPlan
from donorpool.spec.planning import plan_classes


@dataclass(frozen=True, repr=False, eq=False)
class MethodComparison:
    """The results of a cross-validation. The public subclass `Evaluation` describes the fields."""

    target: str
    table: pl.DataFrame
    domains: pl.DataFrame
    calibration: pl.DataFrame
    holdout: Holdout
    hidden: int
    unscored: int
    sources: tuple[Path, ...]


def cross_validate(
    data: Data, job: Job, candidates: Candidates, holdout: Holdout, domain: Names
) -> MethodComparison:
    """Compare the standard methods and the user's candidates on the same hidden values of a job's target."""
    targets = job.steps[0].target
    if len(targets) > 1:
        raise SettingsError(f"evaluate takes one target, not {listed(targets)}. Run it for each.")
    if not isinstance(holdout, Holdout):
        raise SettingsError(f"holdout is {quoted(holdout)}. Pass donorpool.Holdout(...).")
    table = None
    if not job.is_explicit:
        job, table = spelt_out(data, job)
    jobs = candidate_jobs(job, candidates)
    plans = {name: plan_classes(variant) for name, variant in jobs.items()}
    check_comparable(plans)

    announce("Reading")
    domains = as_names(job.within if domain is None else domain)
    names = [name for plan in plans.values() for name in plan.names]
    saved = [plan.saved for plan in plans.values() if plan.saved]
    dataset = Dataset(open_records(table or data, [*names, *domains], job, saved))
    training = training_of(CompletedData(dataset), plans["learned"], PoolBuilder(dataset).keys)
    check_built_elsewhere(plans, training.respondents)

    hidden_by_round = list(hidden_rounds(training, holdout, job.seed))
    hidden, scores, rounds = _score_rounds(dataset, training, plans, hidden_by_round)
    by_domain = domain_table(hidden, scores, [dataset.column(name, "by") for name in domains])
    return MethodComparison(
        target=training.plan.target,
        table=ranking_table(hidden, scores, by_domain),
        domains=by_domain,
        calibration=calibration_table(scores),
        holdout=replace(holdout, rounds=rounds),
        hidden=len(hidden.records),
        unscored=sum(map(len, hidden_by_round)) - len(hidden.records),
        sources=dataset.paths + tuple(file for variant in jobs.values() for file in variant.files),
    )


def _score_rounds(
    dataset: Dataset, training: Training, plans: dict[str, ClassPlan], hidden_by_round: list[Ints]
) -> tuple[HiddenRecords, dict[str, MethodScores], int]:
    """Return the records that were scored, each method's scores, and the number of rounds that had any."""
    weights = np.ones(dataset.size) if training.weights is None else training.weights
    scores: dict[str, list[MethodScores]] = {name: [] for name in plans}
    scored = []
    for number, hidden in enumerate(hidden_by_round, 1):
        recipients = _scorable(training, hidden)
        if not len(recipients):
            continue
        scored.append(recipients)
        for name, plan in plans.items():
            announce(f"Round {number}: {quoted(name)}")
            reduced = dataset.hiding(plan.target, hidden)
            pools = PoolBuilder(reduced).pools(CompletedData(reduced), plan, recipients)
            scores[name].append(score_pools(pools, training.target, weights))
            del pools  # They are as large as the file, so they are freed before the next are built.
    if sum(map(len, scored)) < 2:
        raise DataError(
            f"Too few records report {quoted(training.plan.target)} to hide some and impute them from the "
            "rest. Evaluate on more data, or with fewer within groups."
        )
    records = np.concatenate(scored)
    combined = {name: MethodScores.combined(by_round) for name, by_round in scores.items()}
    return HiddenRecords(training.target, records, weights[records]), combined, len(scored)


def _scorable(training: Training, hidden: Ints) -> Ints:
    """Return the hidden records whose `within` group is known and still has a donor.

    Every method can impute these. They are sorted by key, so that no sum depends on the order of the rows.
    """
    within = training.plan.within
    groups = CellTable.of([training.columns[name] for name in within], len(training.responds))
    group = groups.of_record[hidden]
    donors_left = np.bincount(groups.of_record[training.responds])[group] - np.bincount(group)[group]
    scorable = hidden[(donors_left > 0) & groups.all_known(within)[group]]
    return scorable[np.argsort(training.keys().take(scorable).values)]
