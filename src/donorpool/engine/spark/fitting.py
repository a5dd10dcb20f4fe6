"""Classes from a summary that Spark makes: a count for each cell and bin of the target."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from donorpool._util.arrays import Bools, Ints, group_sum
from donorpool.classes.build import build, plan_auxiliaries
from donorpool.classes.learned.fitting import fitted_share
from donorpool.classes.training import FIT_STREAM, Training
from donorpool.classes.vectors import target_vectors
from donorpool.columns.column import Column
from donorpool.engine.spark.batches import Batch, summed
from donorpool.engine.spark.coding import LABEL, Coded, Source
from donorpool.engine.spark.sides import Sides, band_stand_ins, stand_ins
from donorpool.engine.training import declarations, roles_of
from donorpool.errors import NoDonorsError, SettingsError, listed
from donorpool.sampling.keys import RecordKeys
from donorpool.sampling.mixer import uniform
from donorpool.sampling.weights import checked_weights
from donorpool.spec.methods import Cells, Learned
from donorpool.spec.plan import ClassPlan
from donorpool.spec.saved_classes import Definition

MOST_EXACT_LEVELS = 1000  # beyond this, the classes' means and spreads are those of the target's bins


@dataclass(frozen=True)
class _Summary(Training):
    """Its records stand for many, at one level of each band or bin, so it keeps the levels' true counts."""

    counts: dict[str, Ints] = field(default_factory=dict)
    chosen: Bools = field(default_factory=lambda: np.zeros(0, np.bool_))

    def level_counts(self, column: Column) -> Ints:
        return self.counts[column.name]

    def sampled(self, share: float) -> Bools:
        return self.chosen.copy()


def weight_source(coded: Coded, name: str | None) -> Source | None:
    source = None if name is None else coded.source(name, "weight")
    if source is not None:
        checked_weights(source.column, lambda _: LABEL)
    return source


def no_respondents(columns: tuple[str, ...]) -> NoDonorsError:
    return NoDonorsError(
        f"{listed(columns)} cannot be filled: no record of {LABEL} in scope, with a weight above zero, "
        "reports that. Check the column's name, the weights, the scope and the codes declared missing."
    )


def _margins(sides: Sides, batch: Batch) -> Batch:
    read = sides.read(batch)
    found = [
        np.unique(codes, return_inverse=True)
        for codes in (*read.codes, *(s.codes(batch) for s in sides.given))
    ]
    sums = {
        side: [group_sum(at, getattr(read, side)) for _, at in found]
        for side in ("offered", "responds", "asks")
    }
    sums |= {
        "level": [levels for levels, _ in found],
        "slot": [np.full(len(own), n) for n, (own, _) in enumerate(found)],
    }
    return {name: np.concatenate(parts) for name, parts in sums.items()}


def margins(coded: Coded, sides: Sides) -> dict[str, dict[str, Ints]]:
    """By side and column, the count at each level."""
    kinds = dict.fromkeys(("offered", "responds", "asks"), "long")
    found = summed(coded.frame, partial(_margins, sides), ["slot", "level"], kinds)
    parts = [
        (found.filter(slot=slot), source.column)
        for slot, source in enumerate((*sides.auxiliaries, *sides.given))
    ]
    return {
        side: {
            c.name: group_sum(own["level"].to_numpy(), own[side].to_numpy(), c.size).astype(np.int64)
            for own, c in parts
        }
        for side in kinds
    }


def _entries(sides: Sides, stand_in: list[Ints], share: float, batch: Batch) -> Batch:
    read = sides.read(batch)
    codes = [*read.codes, *(source.codes(batch) * read.responds for source in sides.given)]
    found = {f"c{slot}": own[levels] for slot, (own, levels) in enumerate(zip(stand_in, codes, strict=True))}
    chosen = uniform(read.keys, FIT_STREAM) < share
    return found | {"responds": read.responds, "asks": read.asks, "chosen": chosen, "n": np.ones(len(chosen))}


def _bin_stand_ins(target: Column, counts: Ints) -> Ints:
    if target.size <= MOST_EXACT_LEVELS:
        return np.arange(target.size)
    bins = np.where(counts > 0, target_vectors(target, counts, np.arange(target.size)).bins + np.int64(1), 0)
    numbers = np.nan_to_num(target.numbers)
    means = group_sum(bins, counts * numbers) / np.maximum(group_sum(bins, counts.astype(np.float64)), 1)
    return stand_ins(bins, -abs(numbers - means[bins]) if target.is_quantity else counts.astype(np.float64))


def classes_on_spark(coded: Coded, task: ClassPlan) -> Definition:
    method, roles = task.classes, task
    if isinstance(method, Definition):
        return method
    if not isinstance(method, Learned | Cells):
        raise SettingsError(
            f"The method {method.name} is not supported on Spark. Pass classes built on one machine."
        )
    jointly = isinstance(method, Learned) and len(task.columns) > 1
    targets = [coded.source(name, "target") for name in (task.columns if jointly else [roles.target])]
    sources = {name: coded.source(name, role) for name, role in roles_of(roles).items()}
    sides = Sides(targets, None, list(sources.values()), weight_source(coded, roles.weight))
    counts = margins(coded, sides)["responds"]
    if not counts[roles.target].any():
        raise no_respondents(task.columns)

    none, said = (
        np.zeros(0, np.bool_),
        {name: coded.declared(name) for name in (roles.target, *roles.also, *sources)},
    )
    columns = {name: source.column for name, source in sources.items()}
    levels = _Summary(
        roles,
        targets[0].column,
        columns,
        declarations(said, coded.where),
        none,
        lambda: RecordKeys(np.zeros(0, np.uint64)),
        None,
        [],
        none,
        jointly,
        counts=counts,
    )
    planned = {auxiliary.name: auxiliary for auxiliary in plan_auxiliaries(levels, method)}
    stand_in = [
        band_stand_ins(planned[n], c) if n in planned else np.zeros(c.size, np.int64)
        for n, c in columns.items()
    ]
    stand_in += [_bin_stand_ins(target.column, counts[target.column.name]) for target in targets]
    keys = [f"c{slot}" for slot in range(len(stand_in))]
    work = partial(_entries, sides, stand_in, fitted_share(int(counts[roles.target].sum())))
    found = summed(coded.frame, work, [*keys, "responds", "asks", "chosen"], {"n": "double"})

    every = [
        s.column.with_codes(found[key].to_numpy())
        for s, key in zip([*sources.values(), *targets], keys, strict=True)
    ]
    responds, lacks, chosen = (found[name].to_numpy() > 0 for name in ("responds", "asks", "chosen"))
    target, *others = every[len(sources) :]
    summary = replace(
        levels,
        target=target,
        columns=dict(zip(sources, every, strict=False)),
        responds=responds,
        nonrespondent=lacks,
    )
    summary = replace(
        summary, others=[(own, responds) for own in others], repeats=found["n"].to_numpy(), chosen=chosen
    )
    return build(summary, method).definition
