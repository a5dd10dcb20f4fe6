"""The tables of settings in an imputation's report. They name files without their folders, and no ids."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass

from donorpool._util.names import among, as_names, without
from donorpool.dataset.dataset import Dataset
from donorpool.dataset.records import Records
from donorpool.edits.formulas import Formula
from donorpool.engine.fills import Fills, TargetFills
from donorpool.report.pages.page import Block, PageTable, labelled_table
from donorpool.report.text.wording import classes_line, draw_line, shortened
from donorpool.spec.plan import StepPlan

LONGEST_SETTING = 2000  # A setting's text is cut to this many characters, to bound the size of a page.


def settings_tables(dataset: Dataset, fills: Fills) -> list[Block]:
    """A table of the job's settings, and a table of its steps."""
    main = dataset.main
    job = fills.plan.job
    rows = [
        ("Input", _file_name(main)),
        ("Donors from", ", ".join(map(_file_name, dataset.donor_tables)) if dataset.has_other_donors else ""),
        ("Records identified by", main.id or "row number, so the order of the rows affects the draws"),
        ("Scope", publishable_sql(Formula.parse(main.where, by_record=False), main.id) if main.where else ""),
        ("Seed", str(job.seed)),
        ("Period", job.period or ""),
        ("Imputations", f"{job.imputations:,}"),
        ("Allowed", ", ".join(job.allow)),
        ("Design", _non_defaults(dataset.design)),
        ("Reading", _non_defaults(main.reading, hidden=("layout", "catalog"))),
        ("Codes for a gap", codes_text(job.missing, main.id)),
        ("Not applicable", codes_text(job.not_applicable, main.id)),
    ]
    rows += [("Rule", publishable_sql(rule, main.id)) for rule in fills.plan.rules]
    for derivation in (derived.derivation for derived in fills.first.derived):
        rows.append(("Derived", f"{derivation.name} = {publishable_sql(derivation.formula, main.id)}"))
    steps = []
    for step in fills.plan.steps:
        settings = _step_settings(step, targets_of(fills, step), main.id)
        steps.append([str(step.number), ", ".join(step.columns), shortened(settings, LONGEST_SETTING)])
    job_table = labelled_table((label, shortened(text, LONGEST_SETTING)) for label, text in rows)
    return [job_table, PageTable("", ["Step", "Fills", "Settings"], steps, left=(0, 1, 2), wide=True)]


def targets_of(fills: Fills, step: StepPlan) -> list[TargetFills]:
    """What the first imputation did about each target of one step."""
    return [target for target in fills.first.targets if target.step.number == step.number]


def publishable_sql(formula: Formula, id: str | None) -> str:
    """A formula's text, unless it refers to the `id` column and so could single out a record."""
    return "(withheld, as it names ids)" if among(formula.names, as_names(id)) else formula.text


def codes_text(codes: Mapping[str, Sequence[str]], id: str | None = None) -> str:
    """Lists the codes that are declared for each column, except for the `id` column."""
    return "; ".join(
        f"{name}: {', '.join(code or 'blank' for code in codes[name])}"
        for name in without(codes, as_names(id))
    )


def _step_settings(step: StepPlan, targets: list[TargetFills], id: str | None) -> str:
    definition = next((target.main_classes.definition for target in targets if target.classes), None)
    parts = {
        "Saved classes" if step.saved else "Classes": classes_line(definition) if definition else "",
        "Method": "" if step.saved else _non_defaults(step.method, hidden=("table",)),
        "Fewest donors in a pool": str(definition.pooling.min_donors) if definition else "",
        "Draw": draw_line(step.draw) or "random, with replacement",
        "Recipients": " AND ".join(publishable_sql(formula, id) for formula in step.recipient_conditions),
        "Donors": " AND ".join(publishable_sql(formula, id) for formula in step.donor_conditions),
    }
    return " ".join(f"{label}: {text}." for label, text in parts.items() if text)


def _file_name(records: Records) -> str:
    return "a table in memory" if records.table.path is None else records.table.path.name


def _non_defaults(settings: object, hidden: Iterable[str] = ()) -> str:
    """Lists the fields of a dataclass of settings that are not empty, at their defaults or `hidden`."""
    assert is_dataclass(settings)
    parts = []
    for field in fields(settings):
        value = getattr(settings, field.name)
        if field.name in hidden:
            continue
        if is_dataclass(value):
            text = f"({_non_defaults(value)})"
        else:
            text = str(dict(value) if isinstance(value, Mapping) else value)
        if text not in ("()", "[]", "{}", str(field.default)):
            is_list = isinstance(value, tuple | list)
            parts.append(f"{field.name} = {', '.join(map(str, value)) if is_list else text}")
    return "; ".join(parts)
