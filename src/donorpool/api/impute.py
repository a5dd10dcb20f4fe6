"""The main job."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack, cast

import numpy as np

from donorpool._util.names import Names, among, as_names, without
from donorpool._util.progress import announce
from donorpool.api.classes import Classes, GivenClasses, as_classes
from donorpool.api.result import Imputation
from donorpool.dataset.completed import Derivation, sources
from donorpool.edits.formulas import Formula
from donorpool.engine.chain import complete_often
from donorpool.engine.dealing import Dealer
from donorpool.engine.edits import Edits
from donorpool.engine.inputs import as_tables, is_spark, open_records, open_several, side_files
from donorpool.engine.step import Terms
from donorpool.engine.workspace import Workspace
from donorpool.errors import SettingsError, check_choice, check_count, listed, quoted
from donorpool.io.flags import check_flags_are_ours, flag_names
from donorpool.io.opening import Data
from donorpool.io.table import Table
from donorpool.sampling.design import as_design
from donorpool.spec.draw import Draw
from donorpool.spec.job import Options, Step, Targets, as_steps, table_options
from donorpool.spec.methods import Method
from donorpool.spec.plan import Stage, check_scope, plan_stages

MOST_IMPUTATIONS = 1000


def impute(
    data: Data,
    target: Targets,
    *,
    by: Names = None,
    within: Names = None,
    id: str | None = None,
    weight: str | None = None,
    method: str | Method | None = None,
    classes: GivenClasses = None,
    seed: int = 0,
    imputations: int = 1,
    **options: Unpack[Options],
) -> Imputation:
    """Fill each gap with the reported value of a donor drawn from the record's class.

    Args:
        data: A Polars, pandas, Arrow or Spark table, or a file's path. It is not changed.
        target: The column to fill, or several, which are filled in turn and inform each other.
            A `Step(...)` among them has settings of its own, or is a block that shares one donor.
        by: Columns that predict the target: codes or quantities, as many as help.
        within: Columns that a donor must share with its recipient.
        id: A column that identifies records. With it, the order of the rows has no effect.
        weight: A survey weight. Donors are drawn in proportion to it.
        method: "learned" (the default), "langlet" or "cells"; their settings, such as `Langlet(...)`;
            or an office's own `Grouping(...)`.
        classes: Classes to replay, or their file, in place of `by`, `within` and `method`.
        seed: The same data and seed give the same donors.
        imputations: How many times to fill the table. Each of several has its own resample of donors.

    Keyword Args:
        where: An SQL condition. Records that fail it neither receive nor donate.
        missing: Codes that stand for a gap, by column, as in `{"age": 999}`.
        not_applicable: Codes, by column, that are neither filled nor donated.
        reading: `Reading(...)`, which settles what the table leaves ambiguous.
        require: Edit rules, as SQL conditions that no filled value may break.
        derive: SQL by column, which fills its gaps from the completed record, or makes a new column.
        draw: "random" (the default), "without-replacement" or "sequential"; or `Draw(...)`.
        independent: Keep several targets from informing each other.
        design: `Design(...)`, or "complete", for the standard errors that `estimate` will give.
        period: A label, such as "2024Q4", that gives each wave of a panel draws of its own.
        donors: Tables to learn from and draw from instead of `data`, which may be one of them.
        allow: "gaps" leaves unfilled the records that no donor can serve; "extrapolation" fills even those
            who were probably never asked. Otherwise both are errors.

    >>> import polars as pl
    >>> stays = pl.DataFrame({"sex": ["F", "M", "F", "M"], "age": [31, 64, None, None]})
    >>> impute(stays, "age", within="sex").data["age"].to_list()
    [31, 64, 31, 64]
    """
    reading, allowed = table_options(options, Options), as_names(options.get("allow"))
    for leave in allowed:
        check_choice("allow", leave, ("gaps", "extrapolation"))
    check_count("The seed", seed, least=0)
    job = Step((), by, within, method, classes, options.get("draw"), independent=options.get("independent"))
    job, *steps = (replace(step, classes=as_classes(step.classes)) for step in (job, *as_steps(target)))
    derivations = _derivations(options.get("derive"), [*as_names(id), *as_names(weight)])
    stages = plan_stages(
        [_loaded(step) for step in steps], _loaded(job), id=id, weight=weight, derivations=derivations
    )
    for stage in stages:
        check_scope(stage.saved, options.get("where") is not None or bool(stage.recipients or stage.donors))
    rules = [Formula.parse(text) for text in as_names(options.get("require"))]
    design, donors = as_design(options.get("design")), options.get("donors")
    _check_imputations(imputations, stages)
    if donors is not None and not as_tables(donors):
        raise SettingsError("The list of donor tables is empty. Name at least one, or leave it out.")

    period = None if options.get("period") is None else str(options["period"])
    announce("Reading")
    if is_spark(data):
        from donorpool.api.on_spark import impute_on_spark
        from donorpool.engine.spark.job import check_supported

        check_supported(stages, options, imputations, id)
        return cast(
            Imputation, impute_on_spark(data, stages[0], str(id), int(seed), period, allowed, reading)
        )
    saved = [definition for stage in stages for definition in stage.saved]
    shared = _shared_names(stages, derivations)
    records = open_records(
        data, [*shared, *_own_names(stages, rules, derivations), *design.names], saved, id, reading
    )
    _check_new_names(records.table, stages, derivations)
    opener = partial(open_records, names=shared, saved=saved, id=id, options=reading, lenient=True)
    others = open_several(as_tables(donors), opener, "donor table", [(data, records)])
    terms = Terms(
        int(seed), period, allowed, Edits(rules, np.zeros(records.size, np.bool_)), Dealer(imputations > 1)
    )
    completions = complete_often(
        Workspace(records, others, derivations, design), stages, terms, int(imputations)
    )

    for completion in completions:
        completion.workspace.forget_keys()

    call: dict[str, Any] = {
        "data": data,
        "target": steps,
        "by": by,
        "within": within,
        "id": id,
        "weight": weight,
    }
    call |= {
        "method": method,
        "classes": job.classes,
        "seed": int(seed),
        "imputations": int(imputations),
        **options,
    }
    files = side_files(item for step in (job, *steps) for item in (*step.classes, step.method))
    return Imputation(completions, replace(terms, dealer=Dealer()), call, files)


def _check_imputations(count: int, stages: Sequence[Stage]) -> None:
    check_count("imputations", count)
    if count > MOST_IMPUTATIONS:
        raise SettingsError(
            f"imputations is over {MOST_IMPUTATIONS:,}. Twenty to a hundred serve most needs."
        )
    for stage in stages if count > 1 else ():
        if stage.draw != Draw():
            raise SettingsError(
                f"{listed(stage.columns)} is drawn with a cap, in sequence or by nearness. Such draws vary "
                "too little between imputations, so the standard errors would be too small. "
                "For several imputations, draw at random with replacement."
            )


def _loaded(step: Step) -> Step:
    given = (item if isinstance(item, Classes) else Classes.load(item) for item in step.classes)
    return replace(step, classes=[classes.definition for classes in given])


def _derivations(derive: Mapping[str, str] | None, fixed: Sequence[str]) -> list[Derivation]:
    if not isinstance(derive or {}, Mapping):
        raise SettingsError(f"derive is {quoted(derive)}. Give SQL by column, as in {{'total': 'a + b'}}.")
    derivations = [Derivation(str(name), Formula.parse(text)) for name, text in (derive or {}).items()]
    for index, derivation in enumerate(derivations):
        if among(
            [derivation.name], [*fixed, *derivation.formula.names, *(d.name for d in derivations[:index])]
        ):
            raise SettingsError(
                f"{quoted(derivation.name)} cannot be derived: it is the id, the weight, derived already or "
                "in its own formula. Derive another column."
            )
    return derivations


def _shared_names(stages: Sequence[Stage], derivations: Sequence[Derivation]) -> list[str]:
    """The columns that a donor's table must have too. A derived one may be new, unless it is a target."""
    targets = [name for stage in stages for name in stage.columns]
    named = [name for stage in stages for name in stage.names]
    named += [name for stage in stages for formula in stage.donors for name in formula.names]
    return [*targets, *without(sources(named, derivations), [derivation.name for derivation in derivations])]


def _own_names(
    stages: Sequence[Stage], rules: Sequence[Formula], derivations: Sequence[Derivation]
) -> list[str]:
    formulas = [*rules, *(d.formula for d in derivations), *(f for stage in stages for f in stage.recipients)]
    return list(
        without((name for formula in formulas for name in formula.names), (d.name for d in derivations))
    )


def _check_new_names(table: Table, stages: Sequence[Stage], derivations: Sequence[Derivation]) -> None:
    changed = [*(name for stage in stages for name in stage.columns), *(d.name for d in derivations)]
    for name in changed:
        check_flags_are_ours(table, name)
        if clash := among(changed, flag_names(table, name)):
            raise SettingsError(
                f"{listed(clash)} is a flag of {quoted(name)}. Fill or derive another column."
            )
    for index, derivation in enumerate(derivations):
        for name in among(derivation.formula.names, (later.name for later in derivations[index:])):
            if table.find(name) is None:
                raise SettingsError(f"{quoted(name)} is used before it is derived. Put its formula earlier.")
