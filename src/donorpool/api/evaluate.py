"""Hide reported values, rebuild the classes without them, and rank the methods."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from donorpool._util.arrays import Floats, Ints, group_sum
from donorpool._util.names import Names, as_names, name_key
from donorpool._util.progress import announce
from donorpool.api.classes import Classes
from donorpool.api.evaluation import Evaluation
from donorpool.classes.cells import CellTable
from donorpool.classes.distributions import Distributions
from donorpool.classes.training import Training
from donorpool.dataset.completed import CompletedData
from donorpool.dataset.dataset import Dataset
from donorpool.dataset.opening import open_records
from donorpool.engine.pooling import PoolBuilder
from donorpool.engine.training import training_of
from donorpool.errors import DataError, SettingsError, check_count, listed, quoted
from donorpool.evaluation import comparison
from donorpool.evaluation.forecasts import Scored, donor_influence, pool_distributions, score
from donorpool.evaluation.hiding import Holdout, hidden_rounds
from donorpool.io.opening import Data
from donorpool.io.reading import Missing, Reading
from donorpool.spec.job import Job, Step
from donorpool.spec.methods import Cells, Langlet, Learned, Method, as_method
from donorpool.spec.plan import ClassPlan
from donorpool.spec.planning import plan_classes
from donorpool.spec.setting import documents_settings_of

Candidate = str | Method | Classes
BASELINE = "no classes"
STANDARD: dict[str, Method] = {
    BASELINE: Cells(),
    "cells": Cells(),
    "langlet": Langlet(),
    "learned": Learned(),
}


@documents_settings_of(Job)
def evaluate(
    data: Data,
    target: Names,
    *,
    by: Names = None,
    within: Names = None,
    id: str | None = None,
    weight: str | None = None,
    methods: Mapping[str, Candidate] | Iterable[Candidate] | Candidate = (),
    holdout: Holdout | None = None,
    domain: Names = None,
    seed: int = 0,
    where: str | None = None,
    missing: Missing = None,
    not_applicable: Missing = None,
    reading: Reading | None = None,
) -> Evaluation:
    """Compare no classes, plain cells, Langlet's method and learned classes on values hidden from them.

    Args:
        methods: More to compare, by name or in a list: a method's settings, a `Grouping`, or `Classes`.
            Saved classes are replayed and not rebuilt, so they should come from other data.
        holdout: How values are hidden; by default a fifth at a time, at random.
        domain: Columns by whose levels the bias is also reported; by default, `within`.

    The other arguments, with `where`, `missing`, `not_applicable` and `reading`, are as in `impute`.

    >>> import polars as pl
    >>> stays = pl.DataFrame({"ward": ["birth", "stroke"] * 50, "age": [0, 70] * 50})
    >>> evaluate(stays, "age", by="ward").table["method"][-1]
    'no classes'
    """
    if len(as_names(target)) > 1:
        raise SettingsError(f"evaluate takes one target, not {listed(as_names(target))}. Run it for each.")
    if not isinstance(holdout := holdout or Holdout(), Holdout):
        raise SettingsError(f"holdout is {quoted(holdout)}. Pass donorpool.Holdout(...).")
    check_count("The seed", seed, least=0)
    candidates = {**STANDARD, **_named(methods)}
    steps = {}
    shared = Job(
        Step(target),
        id=id,
        weight=weight,
        where=where,
        missing=missing,
        not_applicable=not_applicable,
        reading=reading,
    )
    files: tuple[Path, ...] = ()
    for name, candidate in candidates.items():
        saved = [candidate.definition] if isinstance(candidate, Classes) else []
        method = None if isinstance(candidate, Classes) else candidate
        method = replace(method, curve=()) if isinstance(method, Langlet) else method
        columns = None if saved or name == BASELINE else by
        job = replace(shared, by=columns, within=None if saved else within, method=method, classes=saved)
        steps[name] = plan_classes(job)
        files += job.files
        _check_alike(name, steps[name], steps[BASELINE])

    announce("Reading")
    domains = as_names(within if domain is None else domain)
    names = [name for step in steps.values() for name in step.names] + list(domains)
    replayed = [step.saved for step in steps.values() if step.saved]
    workspace = Dataset(open_records(data, names, shared, replayed))
    training = training_of(CompletedData(workspace), steps["learned"], PoolBuilder(workspace).keys)
    for name, step in steps.items():
        if step.saved and sum(profile.donors for profile in step.saved.classes) == len(training.reported):
            raise SettingsError(
                f"The classes {quoted(name)} have exactly this file's number of respondents, so they have "
                "probably seen the hidden values. Compare their method instead, which is rebuilt each time."
            )
    weights = np.ones(workspace.size) if training.weights is None else training.weights

    scores: dict[str, list[Scored]] = {name: [] for name in steps}
    sizes: dict[str, list[int]] = {name: [] for name in steps}
    scored, unscored = [], 0
    for number, records in enumerate(hidden_rounds(training, holdout, int(seed)), 1):
        served = _with_donors(training, records)
        # In order of key, so that sums ignore the rows' order.
        served = served[np.argsort(training.keys().take(served).values)]
        unscored += len(records) - len(served)
        if not len(served):
            continue
        for name, step in steps.items():
            announce(f"Round {number}: {quoted(name)}")
            count, found = _trial(workspace.hiding(step.target, records), step, served, training, weights)
            scores[name].append(found)
            sizes[name].append(count)
        scored.append(served)
    if sum(map(len, scored)) < 2:
        raise DataError(
            f"Too few records report {quoted(training.plan.target)} to hide some and impute them from the "
            "rest. Evaluate on more data, or with fewer within groups."
        )

    hidden = comparison.Hidden(np.concatenate(scored), weights[np.concatenate(scored)])
    totals = {name: comparison.pooled(rounds) for name, rounds in scores.items()}
    by_domain = comparison.domain_biases(
        training.target, hidden, totals, [workspace.column(d, "by") for d in domains]
    )
    table = comparison.ranking(training.target, hidden, totals, BASELINE, by_domain)
    return Evaluation(
        target=training.plan.target,
        table=table.insert_column(
            2, pl.Series("classes", [round(np.mean(sizes[n])) for n in table["method"]])
        ),
        domains=by_domain,
        calibration=comparison.calibration_table(totals),
        holdout=replace(holdout, rounds=len(scored)),
        hidden=len(hidden.records),
        unscored=unscored,
        sources=workspace.paths + files,
    )


def _with_donors(training: Training, records: Ints) -> Ints:
    """The hidden records whose group is known and keeps a donor, which every method can serve."""
    groups = CellTable.of([training.columns[name] for name in training.plan.within], len(training.responds))
    group = groups.of_record[records]
    left = np.bincount(groups.of_record[training.responds])[group] - np.bincount(group)[group]
    return records[(left > 0) & groups.all_known(training.plan.within)[group]]


def _trial(
    workspace: Dataset, step: ClassPlan, records: Ints, whole: Training, weights: Floats
) -> tuple[int, Scored]:
    """The number of classes formed without the hidden records, and how their pools score on them."""
    dealt, target = PoolBuilder(workspace).pools(CompletedData(workspace), step, records), whole.target
    cells, responds = dealt.placement.cells, dealt.donors
    ranks = dealt.cell_order.rank[cells.of_record[responds]]
    by_rank = Distributions.of(target, cells.size, ranks, target.codes[responds], mass=weights[responds])
    pools, pool = (
        pool_distributions(by_rank, dealt.cell_pools.pools),
        dealt.cell_pools.of_cell[cells.of_record[records]],
    )
    _, measures = comparison.measures_of(target)
    influence = np.zeros((len(measures), len(responds)))
    demand, values = group_sum(pool, weights[records], pools.sets), measures[:, target.codes[responds]]
    influence[:, responds] = weights[responds] * donor_influence(
        pools, dealt.cell_pools.pools, demand, ranks, values, measures
    )
    scored = score(pools, pool, target.codes[records], weights[records], measures)
    return len(dealt.definition.classes), replace(scored, influence=influence)


def _named(methods: Mapping[str, Candidate] | Iterable[Candidate] | Candidate) -> dict[str, Method | Classes]:
    """The user's candidates, under names of their own. One that is a standard method is not run twice."""
    several = methods if isinstance(methods, Iterable) and not isinstance(methods, str) else [methods]
    named: dict[str, Method | Classes] = {}
    for label, given in methods.items() if isinstance(methods, Mapping) else (("", item) for item in several):
        candidate = given if isinstance(given, Classes) else as_method(given)
        if not label and candidate in STANDARD.values():
            continue
        stem = str(label) or ("saved" if isinstance(candidate, Classes) else candidate.name)
        name, number = stem, 1
        while name in STANDARD or name in named:
            number += 1
            name = f"{stem} {number}"
        named[name] = candidate
    return named


def _check_alike(name: str, step: ClassPlan, baseline: ClassPlan) -> None:
    """Every method must have the same donors to choose among."""
    own, shared = (
        {name_key(column) for column in (*s.within, *as_names(s.weight))} for s in (step, baseline)
    )
    if own != shared:
        raise SettingsError(
            f"The classes {quoted(name)} differ from this run in {listed(sorted(own ^ shared))}, as a "
            "within column or weight. Give both the same."
        )
