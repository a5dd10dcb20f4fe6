"""An imputation's method, as paragraphs for a quality report."""

import donorpool
from donorpool.engine.fills import TargetFills
from donorpool.errors import counted
from donorpool.hotdeck.pools import DonorSource
from donorpool.report.pages.method import boundary_text, cells_text, classes_text, draw_text
from donorpool.report.pages.phrases import joined, percent
from donorpool.report.pages.run import Run, drawn_from
from donorpool.spec.plan import StepPlan

_FALLBACKS = {
    DonorSource.WIDENED: "For {}, the pool had too few suitable donors, and was widened to the nearest "
    "classes or the whole group.",
    DonorSource.KNOWN_COLUMNS: "For {}, an auxiliary value was unknown or new, and the donor matched the "
    "others.",
    DonorSource.NO_DONOR: "No donor existed for {}, left empty and flagged.",
    DonorSource.RULED_OUT: "No donor was admissible for {}, left empty and flagged.",
}


def statement(run: Run) -> list[str]:
    """Steps that can say the same of themselves share a sentence."""
    steps = [(stage, own) for stage, own in run.steps if any(len(o.recipients) for o in own)]
    if not steps:
        return [" ".join(["No value was missing in scope, so no donor was drawn.", *_derived(run)])]
    described = [(stage, _step(stage, own)) for stage, own in steps]
    names = [name for stage, _ in steps for name in stage.columns]
    middle = []
    for aspect in range(len(described[0][1])):
        served: dict[str, list[str]] = {}
        for stage, texts in described:
            served.setdefault(texts[aspect], []).extend(stage.columns)
        middle += [
            text if len(served) == 1 else f"For {joined(columns)}, {text[0].lower()}{text[1:]}"
            for text, columns in served.items()
            if text
        ]
    return [
        " ".join(part)
        for part in (_opening(run, names, [s for s, _ in steps]), middle, _closing(run))
        if part
    ]


def _opening(run: Run, names: list[str], stages: list[StepPlan]) -> list[str]:
    workspace, size = run.dataset, run.records.size
    filled = sum(int(outcome.filled.sum()) for outcome in run.outcomes)
    origin = "the files named as donors" if workspace.has_other_donors else "the same file"
    share = f" ({percent(filled, size)})" if len(names) == 1 else ""
    texts = [
        f"Missing values of {joined(names)} were imputed by hot deck, using donorpool "
        f"{donorpool.__version__}: each took the value reported by a donor from {origin}. "
        f"In {counted(size, 'record')}"
        f"{' in scope' * (size < run.records.table.height)}, {counted(filled, 'value was', 'values were')} "
        f"imputed{share} and flagged. No reported value was changed."
    ]
    if len(stages) > 1:
        texts.append("The columns were filled in turn.")
    texts += [
        f"{joined(stage.columns)} formed a block, in which one donor gave all that a record lacked."
        for stage in stages
        if stage.columns[1:]
    ]
    if limited := [
        name
        for stage in stages
        if stage.recipient_conditions or stage.donor_conditions
        for name in stage.columns
    ]:
        texts.append(f"For {joined(limited)}, stated conditions limited who could give or receive.")
    return texts


def _step(stage: StepPlan, outcomes: list[TargetFills]) -> tuple[str, ...]:
    """Its cells, its classes, its boundary and its draw."""
    served = [outcome for outcome in outcomes if outcome.classes]
    if not served:
        return ("",) * 4
    definition = served[0].main_classes.definition
    return (
        "Classes saved from an earlier run were replayed. " * bool(stage.saved)
        + cells_text(definition, stage.companions),
        classes_text(definition, None if stage.saved else stage.method),
        boundary_text(definition, bool(drawn_from(DonorSource.ANY_GROUP, *outcomes))),
        draw_text(stage.draw, stage.draw_weight),
    )


def _closing(run: Run) -> list[str]:
    texts = [
        text.format(counted(count, "gap"))
        for source, text in _FALLBACKS.items()
        if (count := drawn_from(source, *run.outcomes))
    ]
    workspace = run.dataset
    if workspace.clusters is not None and run.job.imputations == 1 and not workspace.has_other_donors:
        texts.append("Where they could, pools spanned at least two primary sampling units.")
    if rules := len(run.fills.plan.rules):
        texts.append(
            f"Under {counted(rules, 'edit rule')}, a donor whose value would break one was passed over."
        )
    texts += _derived(run)
    if any(part.extrapolated for outcome in run.outcomes for part in outcome.classes):
        texts.append("Values were also imputed in parts of the file that had next to no respondents.")
    texts.append(
        "The method assumes that, given the columns used, whether a value is missing does not depend on "
        "the value."
    )
    if run.job.imputations > 1:
        texts.append(
            f"The file was imputed {run.job.imputations:,} times, each from its own resample of respondents, "
            "for estimates to be combined by Rubin's rules. The counts here are of the first imputation."
        )
    else:
        texts.append("Standard errors that treat the imputed values as reported are too small.")
    return [*texts, f"The draws can be repeated from the seed {run.job.seed}."]


def _derived(run: Run) -> list[str]:
    names = [column.derivation.name for column in run.derived if len(column.records)]
    count = counted(sum(len(column.records) for column in run.derived), "value was", "values were")
    return [f"In {joined(names)}, {count} derived by formula from the completed record."] * bool(names)
