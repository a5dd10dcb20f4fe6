"""An imputation's settings. Files go by their names alone."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path

from donorpool._util.names import as_names, without
from donorpool.dataset.records import Records
from donorpool.edits.formulas import Formula
from donorpool.engine.fills import TargetFills
from donorpool.report.pages.page import Block, Table
from donorpool.report.pages.run import Run
from donorpool.report.text.wording import classes_line, draw_line, shortened
from donorpool.spec.plan import StepPlan

LONGEST = 2000


def settings_tables(run: Run) -> list[Block]:
    records, workspace, terms = run.records, run.dataset, run.job
    rows = {
        "Input": _name(records),
        "Donors from": ", ".join(map(_name, workspace.donor_tables)) if workspace.has_other_donors else "",
        "Records known by": records.id or "row number, so the order of the rows affects the draws",
        "Scope": run.sql(Formula.parse(records.where, by_record=False)) if records.where else "",
        "Seed": str(terms.seed),
        "Period": terms.period or "",
        "Imputations": f"{run.job.imputations:,}",
        "Allowed": ", ".join(terms.allow),
        "Design": _changed(workspace.design),
        "Reading": _changed(records.reading, hidden=("layout", "catalog")),
    }
    for label, option in (("Codes for a gap", "missing"), ("Not applicable", "not_applicable")):
        codes = getattr(run.job, option)
        rows[label] = codes_text({name: codes[name] for name in without(codes, as_names(records.id))})
    pairs = [*rows.items(), *(("Rule", run.sql(rule)) for rule in run.fills.plan.rules)]
    pairs += [("Derived", f"{d.derivation.name} = {run.sql(d.derivation.formula)}") for d in run.derived]
    steps = [
        [str(stage.number), ", ".join(stage.columns), shortened(_step(run, stage, outcomes), LONGEST)]
        for stage, outcomes in run.steps
    ]
    return [
        Table(
            "",
            [],
            [(label, shortened(text, LONGEST)) for label, text in pairs if text],
            left=(0, 1),
            wide=True,
        ),
        Table("", ["Step", "Fills", "Settings"], steps, left=(0, 1, 2), wide=True),
    ]


def codes_text(codes: Mapping[str, Sequence[str]]) -> str:
    return "; ".join(f"{name}: {', '.join(own)}" for name, own in codes.items())


def _step(run: Run, stage: StepPlan, outcomes: list[TargetFills]) -> str:
    definition = next((outcome.main_classes.definition for outcome in outcomes if outcome.classes), None)
    parts = {
        "Saved classes" if stage.saved else "Classes": classes_line(definition) if definition else "",
        "Method": "" if stage.saved else _changed(stage.method, hidden=("table",)),
        "Fewest donors in a pool": str(definition.pooling.min_donors) if definition else "",
        "Draw": draw_line(stage.draw) or "random, with replacement",
        "Recipients": " AND ".join(map(run.sql, stage.recipient_conditions)),
        "Donors": " AND ".join(map(run.sql, stage.donor_conditions)),
    }
    return " ".join(f"{label}: {text}." for label, text in parts.items() if text)


def _name(records: Records) -> str:
    return "a table in memory" if records.table.path is None else Path(records.table.path).name


def _changed(settings: object, hidden: Iterable[str] = ()) -> str:
    """The fields of some settings that are not at their defaults."""
    assert is_dataclass(settings)
    found = []
    for field in (field for field in fields(settings) if field.name not in hidden):
        value = getattr(settings, field.name)
        text = (
            f"({_changed(value)})"
            if is_dataclass(value)
            else str(dict(value) if isinstance(value, Mapping) else value)
        )
        if text not in ("()", "[]", "{}", str(field.default)):
            listing = isinstance(value, tuple | list)
            found.append(f"{field.name} = {', '.join(map(str, value)) if listing else text}")
    return "; ".join(found)
