"""A job's steps in turn, and again where an early draw left a later one no way to keep a rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from donorpool._util.names import name_key
from donorpool._util.progress import announce
from donorpool.engine.edits import Breach
from donorpool.engine.outcome import Outcome
from donorpool.engine.refusals import ALLOW_GAPS, record_place, sql
from donorpool.engine.step import Filling, Terms
from donorpool.engine.workspace import Workspace
from donorpool.errors import RuleError, listed
from donorpool.hotdeck.pools import DonorSource
from donorpool.spec.plan import Stage

MOST_PASSES = 6


@dataclass(frozen=True)
class Completion:
    """One filling of the table. Its workspace holds the fills."""

    workspace: Workspace
    outcomes: list[Outcome]
    breaches: list[Breach]


def complete(unfilled: Workspace, stages: Sequence[Stage], terms: Terms) -> Completion:
    for _ in range(MOST_PASSES):
        workspace, outcomes, refusals = unfilled.unfilled(), [], []
        for index, stage in enumerate(stages):
            filling = Filling(
                workspace, stage, terms, [n for later in stages[index + 1 :] for n in later.columns]
            )
            outcomes += filling.run()
            refusals.append(filling.refusal)
        edits = terms.edits
        breaches = edits.breaches(workspace)
        ruled_out = [
            outcome.recipients[outcome.matches.source == DonorSource.RULED_OUT] for outcome in outcomes
        ]
        stuck = np.unique(np.concatenate(ruled_out + [breach.drawn for breach in breaches]))
        rivalled = bool(edits.rules) and any(stage.draw.max_uses for stage in stages)
        curable = stuck[~edits.careful[stuck] & (edits.drawn_into(workspace, stuck, edits.rules) | rivalled)]
        if not len(curable):
            break
        careful = edits.careful.copy()
        careful[curable] = True
        terms = replace(terms, edits=replace(edits, careful=careful))
    for refusal in filter(None, refusals):
        raise refusal
    for breach in (breach for breach in breaches if len(breach.drawn)):
        raise RuleError(
            f"In {record_place(workspace, int(breach.drawn[0]))}, the rule {sql(breach.rule.text)} is "
            "broken, because a gap that it tests was left. Fill that column too, or let the rule allow it."
        )
    for breach in (breach for breach in breaches if len(breach.derived)):
        completed = workspace.completed
        names = [name for name in completed.inputs(breach.rule.names) if completed.derives(name)]
        if "gaps" not in terms.allowed:
            raise RuleError(
                f"In {record_place(workspace, int(breach.derived[0]))}, the value derived for "
                f"{listed(names)} would break the rule {sql(breach.rule.text)}. Check the record, or leave "
                f"such gaps {ALLOW_GAPS}."
            )
        for name in names:
            own = breach.derived[completed.underived(name, breach.derived)]
            completed.withheld[name_key(name)] = np.union1d(completed.withheld.get(name_key(name), own), own)
    return Completion(workspace, outcomes, breaches)


def complete_often(
    unfilled: Workspace, stages: Sequence[Stage], terms: Terms, count: int
) -> list[Completion]:
    """Of imputations after the first, only the donors and their pools' numbers are kept."""
    if count == 1:
        return [complete(unfilled, stages, terms)]
    completions: list[Completion] = []
    for number in range(1, count + 1):
        announce(f"Imputation {number} of {count}")
        done = complete(unfilled, stages, replace(terms, imputation=number))
        done.workspace.completed.forget()
        if completions:
            pairs = zip(done.outcomes, completions[0].outcomes, strict=True)
            done = replace(
                done, outcomes=[replace(o, parts=[], reported=first.reported) for o, first in pairs]
            )
        completions.append(done)
    return completions
