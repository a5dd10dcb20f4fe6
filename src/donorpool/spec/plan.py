"""A job's plan: its steps with every setting settled, in the order in which they run.

Planning reads no data, so a job that contradicts itself is refused at once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from donorpool._util.names import as_names, name_key, without
from donorpool.edits.derivations import Derivation, with_inputs
from donorpool.edits.formulas import Formula
from donorpool.spec.draw import Draw
from donorpool.spec.job import Job, Step
from donorpool.spec.methods import Langlet, Learned, Method
from donorpool.spec.replay import built_for
from donorpool.spec.saved_classes import Definition


@dataclass(frozen=True)
class ClassPlan:
    """What one set of imputation classes is for, and what it is to be built from.

    Attributes:
        columns: The targets that one donor is to give.
        classes: The saved classes to replay, or else the method by which to build them.
        step: The number of the step that uses the classes, from 1.
        also: The variables that the classes must predict besides the first target.
        unit: A name for the primary sampling units, if they are offered as a predictor.
        pending: The predictors whose gaps the job has yet to fill.
        is_provisional: Whether the classes serve a sweep before the last, whose draws are only predictors.
        withheld: The predictors that are left out, because they follow from the target; see `engine.routing`.
    """

    columns: tuple[str, ...]
    classes: Definition | Method
    by: tuple[str, ...]
    within: tuple[str, ...]
    weight: str | None
    step: int
    also: tuple[str, ...] = ()
    unit: str | None = None
    pending: tuple[str, ...] = ()
    is_provisional: bool = False
    withheld: tuple[str, ...] = ()

    @property
    def key(self) -> tuple[object, ...]:
        """Tells these classes from the others of the same job."""
        return self.step, self.columns, self.withheld

    @property
    def target(self) -> str:
        return self.columns[0]

    @property
    def saved(self) -> Definition | None:
        return self.classes if isinstance(self.classes, Definition) else None

    @property
    def jointly(self) -> bool:
        """Whether the classes are learned for all of a block at once, from those who report all of it."""
        return isinstance(self.classes, Learned) and len(self.columns) > 1

    @property
    def modelled(self) -> tuple[str, ...]:
        """The targets that a record must report for the classes to be built from it."""
        return self.columns if self.jointly else (self.target,)

    @property
    def names(self) -> list[str]:
        """The columns to read. Saved classes do not need a `by` column that they found useless."""
        by = self.by
        if self.saved is not None:
            sweeps = [self.saved, *self.saved.earlier_sweeps]
            used = {auxiliary.name for saved in sweeps for auxiliary in saved.auxiliaries}
            by = tuple(dict.fromkeys(name for saved in sweeps for name in saved.by if name in used))
        return [*self.columns, *self.within, *by, *self.withheld, *self.also, *as_names(self.weight)]


@dataclass(frozen=True)
class StepPlan:
    """A step as it will run.

    Attributes:
        step: The step, with the job's value for each setting that it left out.
        saved: The saved classes that were built for its targets.
        number: Its place in the order of filling, from 1.
        companions: The job's targets, if their values may serve this step as predictors.
    """

    step: Step
    weight: str | None
    saved: tuple[Definition, ...]
    number: int = 1
    companions: tuple[str, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return self.step.target

    @property
    def by(self) -> tuple[str, ...]:
        return self.step.by or ()

    @property
    def within(self) -> tuple[str, ...]:
        return self.step.within or ()

    @property
    def method(self) -> Method:
        return self.step.method or Learned()

    @property
    def draw(self) -> Draw:
        return self.step.draw or Draw()

    @cached_property
    def where(self) -> Formula | None:
        return None if self.step.where is None else Formula.parse(self.step.where)

    @cached_property
    def recipient_conditions(self) -> tuple[Formula, ...]:
        return self._conditions(self.step.recipients_where)

    @cached_property
    def donor_conditions(self) -> tuple[Formula, ...]:
        return self._conditions(self.step.donors_where)

    @property
    def conditions(self) -> tuple[Formula, ...]:
        return self.recipient_conditions + self.donor_conditions

    @property
    def is_chained(self) -> bool:
        """Whether its classes rest on the other targets' imputed values, when the job runs in sweeps."""
        if self.saved:
            return any(saved.earlier_sweeps for saved in self.saved)
        return len(self.companions) > 1

    @property
    def boundaries(self) -> list[str]:
        """The columns that a donor must share with its recipient."""
        return [name for saved in self.saved for name in saved.within] or list(self.within)

    @property
    def follows_routes(self) -> bool:
        """Whether routing applies to its targets. It does with learned classes, unless of format 1."""
        if self.saved:
            return all(saved.version > 1 for saved in self.saved)
        return isinstance(self.method, Learned)

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        """The predictors that routing may withhold from its classes. Saved classes remember which it did."""
        if self.saved:
            return tuple(dict.fromkeys(name for saved in self.saved for name in saved.withheld))
        return without([*self.by, *self.companions], [*self.columns, *self.within])

    @property
    def stream_label(self) -> str:
        """Names the step's random stream, in the same way however its targets are spelt or ordered."""
        return "+".join(sorted(map(name_key, self.columns)))

    @property
    def draw_weight(self) -> str | None:
        """The weight by which donors are drawn: that of the saved classes, or else the job's."""
        return self.class_plan(self.columns).weight

    @property
    def names(self) -> list[str]:
        """The columns that its classes and its draw need."""
        plans = [self._replay(self.columns, saved) for saved in self.saved] or [self.class_plan(self.columns)]
        return [*(name for plan in plans for name in plan.names), *as_names(self.draw.nearest)]

    def class_plan(
        self, columns: tuple[str, ...], predictors: Sequence[str] = (), withheld: tuple[str, ...] = ()
    ) -> ClassPlan:
        """The classes for some of the step's targets, from `by` and `predictors` less those `withheld`."""
        if self.saved:
            wanted = set(map(name_key, columns))

            def misfit(saved: Definition) -> tuple[int, int, bool]:
                """Ranks classes by the targets that they lack, those that they add, and then by routing."""
                targets = built_for(saved)
                return len(wanted - targets), len(targets - wanted), bool(saved.withheld) != bool(withheld)

            return self._replay(columns, min(self.saved, key=misfit))
        scored = as_names(self.method.scoring.also) if isinstance(self.method, Langlet) else ()
        by = without([*self.by, *predictors], [*columns, *self.within, *withheld])
        also = without([*columns, *scored], columns[:1])
        return ClassPlan(
            columns, self.method, by, self.within, self.weight, self.number, also, withheld=withheld
        )

    def plan_for_gaps(
        self, lacking: tuple[str, ...], is_known: Callable[[str], bool], withheld: tuple[str, ...] = ()
    ) -> ClassPlan:
        """The classes for the recipients that lack these of the step's targets.

        Learned and saved classes are particular to a pattern of gaps; the other methods form one set for a
        whole block. Another target is a predictor if it `is_known` for any of these recipients.
        """
        if self.saved:
            return self.class_plan(lacking, withheld=withheld)
        if not self.companions:
            return self.class_plan(self.columns, withheld=withheld)
        return self.class_plan(lacking, list(filter(is_known, without(self.companions, lacking))), withheld)

    def with_settings(self, **settings: object) -> StepPlan:
        return replace(self, step=replace(self.step, **settings))  # type: ignore[arg-type]

    def _replay(self, columns: tuple[str, ...], saved: Definition) -> ClassPlan:
        weight = saved.weight or self.weight
        return ClassPlan(
            columns,
            saved,
            tuple(saved.by),
            tuple(saved.within),
            weight,
            self.number,
            withheld=tuple(saved.withheld),
        )

    def _conditions(self, further: str | None) -> tuple[Formula, ...]:
        return tuple(Formula.parse(text) for text in (self.step.where, further) if text is not None)


@dataclass(frozen=True)
class Plan:
    """A job, with its steps in the order of filling and its SQL parsed."""

    job: Job
    steps: tuple[StepPlan, ...]
    rules: tuple[Formula, ...] = ()
    derivations: tuple[Derivation, ...] = ()

    @property
    def targets(self) -> list[str]:
        return [name for step in self.steps for name in step.columns]

    @property
    def saved(self) -> list[Definition]:
        return [saved for step in self.steps for saved in step.saved]

    @property
    def donor_names(self) -> list[str]:
        """The columns that a table of donors must have. A derived one may be new, unless it is a target."""
        names = [name for step in self.steps for name in step.names]
        names += [name for step in self.steps for formula in step.donor_conditions for name in formula.names]
        return [*self.targets, *self._stored(with_inputs(names, self.derivations))]

    @property
    def names(self) -> list[str]:
        """The columns that the table to fill must have."""
        formulas = [*self.rules, *(derivation.formula for derivation in self.derivations)]
        formulas += [formula for step in self.steps for formula in step.recipient_conditions]
        tested = self._stored([name for formula in formulas for name in formula.names])
        return [*self.donor_names, *tested, *self.job.design.names]

    def _stored(self, names: Sequence[str]) -> tuple[str, ...]:
        return without(names, [derivation.name for derivation in self.derivations])
