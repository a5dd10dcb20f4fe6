"""The options that shape a job's steps: blocks, scopes, rules and ways to draw."""

from dataclasses import replace
from typing import Any

import click

from donorpool._util.names import among, as_names
from donorpool.cli.options import both, flag, names, option
from donorpool.errors import SettingsError, quoted
from donorpool.spec.draw import DRAWS, as_draw
from donorpool.spec.job import Step

STEPS = [
    option("--block", "COLUMNS", "Targets that share one donor. Repeat for each block.", multiple=True),
    flag("--independent", "Keep the targets from informing each other."),
    option("--recipients-where", "SQL", "A condition on those who receive.", multiple=True),
    option("--donors-where", "SQL", "A condition on those who give.", multiple=True),
    option("--require", "SQL", "An edit rule that no filled value may break.", multiple=True),
    option("--derive", "COLUMN=SQL", "Compute a column's gaps from the filled record.", multiple=True),
]
DRAW = [
    option("--draw", "NAME", f"One of {', '.join(DRAWS)}; by default the first."),
    option("--max-uses", "N", "Cap each donor's use.", type=int),
    option("--nearest", "COLUMN", "Take the nearest donor in the class on these.", multiple=True),
    option("--period", "LABEL", "Gives each wave of a panel its own draws."),
]


def step_arguments(given: dict[str, Any]) -> dict[str, Any]:
    """The arguments for STEPS and DRAW, and for --target and --where, whose meaning they change."""
    blocks = [names([text]) for text in given["block"]]
    steps = [Step(name) for name in names(given["target"]) if not any(among([name], b) for b in blocks)]
    steps += [Step(block) for block in blocks]
    if not steps:
        raise click.UsageError("Missing option '--target' or '--block'.")
    everyone: list[str] = []
    for field in ("where", "recipients_where", "donors_where"):
        own: dict[int, list[str]] = {}
        for text in given[field]:
            chosen, condition = _addressed(text, steps)
            if field == "where" and not chosen:
                everyone.append(condition)
                continue
            for index in chosen or range(len(steps)):
                own.setdefault(index, []).append(condition)
        for index, conditions in own.items():
            steps[index] = replace(steps[index], **{field: both(conditions)})  # type: ignore[arg-type]
    draw = replace(as_draw(given["draw"]), nearest=names(given["nearest"]))
    if given["max_uses"] is not None:
        if draw.max_uses not in (None, given["max_uses"]):
            raise SettingsError("Without replacement, a donor is used once. Leave out --draw or --max-uses.")
        draw = replace(draw, max_uses=given["max_uses"])
    shared = {name: given[name] for name in ("require", "independent", "period")}
    return shared | {
        "target": steps,
        "where": both(everyone),
        "draw": draw,
        "derive": _formulas(given["derive"]),
    }


def _addressed(text: str, steps: list[Step]) -> tuple[list[int], str]:
    """The steps that a condition such as `marital: age >= 15` is for, and the condition itself."""
    head, colon, condition = text.partition(":")
    if not colon or condition.startswith(":") or "'" in head or head.count('"') % 2:
        return [], text
    chosen = []
    for name in names([head]):
        holders = [index for index, step in enumerate(steps) if among([name], as_names(step.target))]
        if not holders:
            raise SettingsError(
                f"{quoted(text)} is a condition for {quoted(name)}, which is no target. Name one."
            )
        chosen += holders
    return list(dict.fromkeys(chosen)), condition.strip()


def _formulas(texts: list[str]) -> dict[str, str]:
    formulas = {}
    for text in texts:
        name, equals, formula = (part.strip() for part in text.partition("="))
        if not (name and equals) or name in formulas:
            raise SettingsError(
                f'--derive {quoted(text)} lacks a column of its own. Write it as in "total=a + b".'
            )
        formulas[name] = formula
    return formulas
