"""The statement of method in an imputation's report: paragraphs that an office can publish as they stand."""

from collections.abc import Iterator

from donorpool._util.version import __version__
from donorpool.dataset.dataset import Dataset
from donorpool.engine.fills import Fills, TargetFills
from donorpool.errors import counted
from donorpool.hotdeck.pools import DonorSource
from donorpool.report.indices import indices_of
from donorpool.report.pages.method import (
    cells_text,
    classes_text,
    draw_text,
    index_text,
    own_pools_text,
    strongest_text,
    within_text,
)
from donorpool.report.pages.phrases import joined, paragraph, percent
from donorpool.report.pages.settings import targets_of
from donorpool.report.value_counts import count_asked, count_source
from donorpool.spec.plan import StepPlan

MOST_DETAILED = 3  # With more steps than this, the statement does not name the columns in their indices.
# The statement has one of these sentences for each fallback that was used, with its count of gaps filled in.
_FALLBACKS = {
    DonorSource.WIDENED: "For {}, the pool had too few suitable donors, and was widened to the nearest "
    "classes or the whole group.",
    DonorSource.KNOWN_COLUMNS: "For {}, an auxiliary value was unknown or new, and the donor matched the "
    "others.",
    DonorSource.NO_DONOR: "No donor existed for {}, left empty and flagged.",
    DonorSource.RULED_OUT: "No donor was admissible for {}, left empty and flagged.",
}


def method_statement(dataset: Dataset, fills: Fills) -> list[str]:
    """Paragraphs on what was imputed, on how donors were chosen, and on fallbacks and assumptions."""
    steps = [step for step in fills.plan.steps if any(len(t.recipients) for t in targets_of(fills, step))]
    if not steps:
        return [paragraph("No value was missing in scope, so no donor was drawn.", _derivations(fills))]
    parts = (_what_was_imputed(dataset, fills, steps), _methods(fills, steps), _caveats(dataset, fills))
    return [text for sentences in parts if (text := paragraph(*sentences))]


def _what_was_imputed(dataset: Dataset, fills: Fills, steps: list[StepPlan]) -> Iterator[str]:
    names = [name for step in steps for name in step.columns]
    size = dataset.main.size
    filled = sum(int(target.filled.sum()) for target in fills.first.targets)
    origin = "the files named as donors" if dataset.has_other_donors else "the same file"
    if len(names) == 1:
        size = count_asked(targets_of(fills, steps[0])[0], size)
    scope = " in scope" if size < dataset.main.table.height else ""
    share = f" ({percent(filled, size)})" if len(names) == 1 else ""
    yield (
        f"Missing values of {joined(names)} were imputed by hot deck, using donorpool "
        f"{__version__}: each took the value reported by a donor from {origin}. "
        f"In {counted(size, 'record')}{scope}, {counted(filled, 'value was', 'values were')} "
        f"imputed{share} and flagged. No reported value was changed."
    )
    if (sweeps := len(fills.first.trace)) > 1:
        yield (
            f"The columns were filled in turn, in {sweeps} chained sweeps (van Buuren, 2007). The first "
            "filled every gap. Each later one drew again, from classes in which the other columns' current "
            "imputed values could serve as predictors, for donors too. Only reported values were donated, "
            "and the last sweep's draws were kept."
        )
    elif len(steps) > 1:
        yield "The columns were filled in turn."
    for step in steps:
        if len(step.columns) > 1:
            yield f"{joined(step.columns)} formed a block, in which one donor gave all that a record lacked."
    if limited := [name for step in steps if step.conditions for name in step.columns]:
        yield f"For {joined(limited)}, stated conditions limited who could give or receive."


def _methods(fills: Fills, steps: list[StepPlan]) -> Iterator[str]:
    """Describes the steps topic by topic. Steps that would have the same sentence share it."""
    detailed = len(steps) <= MOST_DETAILED
    by_step = [_step_texts(step, targets_of(fills, step), detailed=detailed) for step in steps]
    for texts in zip(*by_step, strict=True):
        columns_by_text: dict[str, list[str]] = {}
        for step, text in zip(steps, texts, strict=True):
            columns_by_text.setdefault(text, []).extend(step.columns)
        for text, columns in columns_by_text.items():
            if text and len(columns_by_text) > 1:
                text = f"For {joined(columns)}, {text[0].lower()}{text[1:]}"
            yield text


def _step_texts(step: StepPlan, targets: list[TargetFills], *, detailed: bool) -> tuple[str, ...]:
    """A step's text on each of eight topics. Unless it is `detailed`, none names the columns in an index."""
    definition = next((target.main_classes.definition for target in targets if target.classes), None)
    if definition is None:
        return ("",) * 8
    cells = cells_text(definition, step.companions)
    if indices_of(definition) and not detailed:
        cells = (
            "Records were sorted into cells by narrow bands of each index, and by some columns directly "
            "where that helped."
        )
    return (
        "Classes saved from an earlier run were replayed." if step.saved else "",
        index_text(definition),
        strongest_text(definition) if detailed else "",
        cells,
        classes_text(definition, None if step.saved else step.method),
        own_pools_text(definition),
        within_text(definition, some_unknown=count_source(DonorSource.ANY_GROUP, *targets) > 0),
        draw_text(step.draw, step.draw_weight),
    )


def _caveats(dataset: Dataset, fills: Fills) -> Iterator[str]:
    """Sentences on fallbacks, edit rules, assumptions and standard errors."""
    job = fills.plan.job
    for source, text in _FALLBACKS.items():
        if count := count_source(source, *fills.first.targets):
            yield text.format(counted(count, "gap"))
    if dataset.clusters is not None and job.imputations == 1 and not dataset.has_other_donors:
        yield "Where they could, pools spanned at least two primary sampling units."
    if rules := len(fills.plan.rules):
        yield f"Under {counted(rules, 'edit rule')}, a donor whose value would break one was passed over."
    yield _derivations(fills)
    if any(target.extrapolated for target in fills.first.targets):
        yield "Values were also imputed in parts of the file that had next to no respondents."
    yield (
        "The method assumes that, given the columns used, whether a value is missing does not depend on "
        "the value."
    )
    if job.imputations > 1:
        yield (
            f"The file was imputed {job.imputations:,} times, each from its own resample of respondents, "
            "for estimates to be combined by Rubin's rules. The counts here are of the first imputation."
        )
    else:
        yield "Standard errors that treat the imputed values as reported are too small."
    yield f"The draws can be repeated from the seed {job.seed}."


def _derivations(fills: Fills) -> str:
    """A sentence that counts the derived values, which is empty if there are none."""
    names = [derived.derivation.name for derived in fills.first.derived if len(derived.records)]
    values = counted(sum(len(derived.records) for derived in fills.first.derived), "value was", "values were")
    return f"In {joined(names)}, {values} derived by formula from the completed record." if names else ""
