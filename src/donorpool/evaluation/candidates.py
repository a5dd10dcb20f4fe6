"""The methods that an evaluation compares, each with a name and a plan for its imputation classes."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain, count

from donorpool._util.names import as_names, name_key
from donorpool.errors import SettingsError, listed, quoted
from donorpool.spec.job import Job
from donorpool.spec.methods import Cells, Langlet, Learned, Method, as_method
from donorpool.spec.plan import ClassPlan
from donorpool.spec.value_types import HasDefinition

type Candidate = str | Method | HasDefinition
type Candidates = Mapping[str, Candidate] | Iterable[Candidate] | Candidate

BASELINE = "no classes"  # The name of the method that ignores `by`, against which the others are measured.
STANDARD_METHODS: dict[str, Method] = {"cells": Cells(), "langlet": Langlet(), "learned": Learned()}


def candidate_jobs(job: Job, candidates: Candidates) -> dict[str, Job]:
    """Return a variant of the job for the baseline, each standard method and each of the user's, by name.

    A name that is taken gets a number. A standard method that the user lists without a name is not run twice.
    """
    if isinstance(candidates, str) or not isinstance(candidates, Iterable):
        candidates = [candidates]
    labelled = candidates.items() if isinstance(candidates, Mapping) else [("", one) for one in candidates]
    jobs = {BASELINE: replace(job, by=None, method=Cells())}
    for label, candidate in [*STANDARD_METHODS.items(), *labelled]:
        if isinstance(candidate, HasDefinition):
            replay = replace(job, by=None, within=None, classes=candidate)
            jobs[_unused_name(str(label) or "saved", jobs)] = replay
        elif label or as_method(candidate) not in STANDARD_METHODS.values():
            method = as_method(candidate)
            # Langlet's curve of R² by number of clusters is slow to compute, and is not shown here.
            method = replace(method, curve=()) if isinstance(method, Langlet) else method
            jobs[_unused_name(str(label) or method.name, jobs)] = replace(job, method=method)
    return jobs


def check_comparable(plans: Mapping[str, ClassPlan]) -> None:
    """Refuse saved classes with other `within` columns or another weight, since their donors would differ."""
    for name, plan in plans.items():
        if differing := _within_and_weight(plan) ^ _within_and_weight(plans[BASELINE]):
            raise SettingsError(
                f"The classes {quoted(name)} differ from this run in {listed(sorted(differing))}, as a "
                "within column or weight. Give both the same."
            )


def check_built_elsewhere(plans: Mapping[str, ClassPlan], respondents: int) -> None:
    """Refuse saved classes that seem to have been built from the very values that are to be hidden."""
    for name, plan in plans.items():
        if plan.saved and sum(profile.donors for profile in plan.saved.classes) == respondents:
            raise SettingsError(
                f"The classes {quoted(name)} have exactly this file's number of respondents, so they have "
                "probably seen the hidden values. Compare their method instead, which is rebuilt each time."
            )


def _within_and_weight(plan: ClassPlan) -> set[str]:
    return {name_key(column) for column in (*plan.within, *as_names(plan.weight))}


def _unused_name(stem: str, taken: Mapping[str, Job]) -> str:
    numbered = (f"{stem} {number}" for number in count(2))
    return next(name for name in chain([stem], numbered) if name not in taken)
