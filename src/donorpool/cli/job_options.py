"""The options that describe a job, which are made from the settings that `Job` and `Step` declare.

An option has its setting's name, and the setting's summary as its help. All else follows from the setting's
value type, through the table `FORMS`. So a new setting needs no change here unless its type is new too.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import click

from donorpool._util.names import among, name_key, without
from donorpool.cli import object_options as objects
from donorpool.cli import syntax
from donorpool.cli.options import MAIN, Options, flag_of, option
from donorpool.cli.syntax import Syntax, conjunction
from donorpool.errors import SettingsError, quoted
from donorpool.spec import value_types as types
from donorpool.spec.job import ALL, STEPS, Job, Step
from donorpool.spec.setting import ValueType, settings_of


class OptionForm(NamedTuple):
    """How the settings of one value type appear on the command line.

    Attributes:
        heading: The heading under which the help lists the option, unless the setting names another.
        syntax: How the option's value is written. With None, the setting has only its `field_options`.
        hint: Sentences that follow the setting's summary in the help.
        build: Makes the setting's value from that of its own option and those of all the command's options.
        field_options: For a settings object, the options that set its fields.
    """

    heading: str
    syntax: Syntax | None
    hint: str = ""
    build: Callable[[Any, Options], object] = lambda value, _: value
    field_options: Sequence[click.Option] = ()


CLASSES = "Imputation classes"
_SCOPE = "Missing values and scope"
_TARGETS = "Several targets"
_RULES = "Edit rules"
_DRAWS = "Drawing donors"
_DESIGN = "Multiple imputation and the sample design"
_PERMISSIONS = [
    option("--allow-gaps", syntax.FLAG, "Leave a gap that no donor can fill, and flag it."),
    option("--allow-extrapolation", syntax.FLAG, "Fill even a group that was probably never asked."),
]
_CONDITION = OptionForm(_SCOPE, syntax.SQL, build=lambda texts, _: conjunction(texts))
_METHODS_HINT = "Choose learned (the default), langlet, or cells for each combination of --by values."
_DRAWS_HINT = "Choose random (the default), without-replacement or sequential."


def _allowed(_: None, options: Options) -> list[str]:
    return [name for name in types.PERMISSIONS if options[f"allow_{name}"]]


# The help shows the headings in the order in which they first occur here.
FORMS: dict[ValueType[Any, Any], OptionForm] = {
    STEPS: OptionForm(MAIN, syntax.COLUMNS),
    types.COLUMNS: OptionForm(MAIN, syntax.COLUMNS),
    types.COLUMN: OptionForm(MAIN, syntax.COLUMN),
    types.CODES: OptionForm(_SCOPE, syntax.CODES, "Write them by column, as in q1=8,9, or q1= for a blank."),
    types.TABLE_CONDITION: _CONDITION._replace(hint='Write "age >= 15", or for one target "job: age >= 15".'),
    types.CONDITION: _CONDITION,
    types.TARGET: OptionForm(_TARGETS, syntax.COLUMNS),
    types.RULES: OptionForm(_RULES, syntax.SQL, 'Repeat for each rule, such as "rent <= income".'),
    types.FORMULAS: OptionForm(_RULES, syntax.FORMULAS, 'Write it as in "total=a + b".'),
    types.METHOD: OptionForm(CLASSES, syntax.NAME, _METHODS_HINT, objects.build_method, objects.METHOD),
    types.CLASS_FILES: OptionForm(CLASSES, syntax.FILES, "The command 'classes' saves them."),
    types.DRAW: OptionForm(_DRAWS, syntax.NAME, _DRAWS_HINT, objects.build_draw, objects.DRAW),
    types.SEED: OptionForm(_DRAWS, syntax.COUNT, "The default is 0."),
    types.LABEL: OptionForm(_DRAWS, Syntax("LABEL")),
    types.DONOR_FILES: OptionForm(_DRAWS, syntax.FILES, "Repeat for each file."),
    types.IMPUTATIONS: OptionForm(_DESIGN, syntax.COUNT),
    types.DESIGN: OptionForm(_DESIGN, None, "", objects.build_design, objects.DESIGN),
    types.PERMISSION_LIST: OptionForm("Going on despite a problem", None, "", _allowed, _PERMISSIONS),
    types.FLAG: OptionForm("Other options", syntax.FLAG),
    types.READING: OptionForm(objects.READING_HEADING, None, "", objects.build_reading, objects.READING),
}

_JOB_SETTINGS = settings_of(Job)
_STEP_ONLY = {name: setting for name, setting in settings_of(Step).items() if name not in _JOB_SETTINGS}
_STEP_CONDITIONS = [name for name, setting in settings_of(Step).items() if setting.type is types.CONDITION]
_SETTINGS = _JOB_SETTINGS | _STEP_ONLY


def options_for(names: Iterable[str], **help: str) -> dict[str, list[click.Option]]:
    """Return the options for the named settings, which must include `method`, by heading.

    A keyword gives a command's own help for the setting of that name.
    """
    groups: dict[str, list[click.Option]] = {form.heading: [] for form in FORMS.values()}
    for name in names:
        setting = _SETTINGS[name]
        form = FORMS[setting.type]
        group = groups.setdefault(setting.heading or form.heading, [])
        if form.syntax is not None:
            group.append(option(flag_of(name), form.syntax, help.get(name, f"{setting.summary} {form.hint}")))
        group += form.field_options
    # Langlet's method has many options that few users need, so they come last.
    groups["Langlet's method (with --method langlet)"] = objects.LANGLET
    return {heading: members for heading, members in groups.items() if members}


def settings_from(options: Options, names: Iterable[str]) -> dict[str, Any]:
    """Return the named settings as keyword arguments, without those that are left at their defaults."""
    values = {name: FORMS[_SETTINGS[name].type].build(options.get(name), options) for name in names}
    return {name: value for name, value in values.items() if value is not None}


# A block is the target of a `Step`. Its option needs another name, since --target is the job's.
_BLOCK = option("--block", syntax.COLUMN_LISTS, "Fill these columns from one donor. Repeat for each block.")
JOB_OPTIONS = options_for(_SETTINGS)
JOB_OPTIONS[_TARGETS].insert(0, _BLOCK)


def job_settings_from(options: Options) -> dict[str, Any]:
    """Return the keyword arguments of `impute`, from the values of `JOB_OPTIONS`.

    There is a step for each --block and for each other --target. A setting that only steps have goes to all
    of them, except that a condition such as `job: age >= 15` goes to the steps that it names.
    """
    blocks = options["block"] or []
    in_blocks = [name for block in blocks for name in block]
    targets = [[name] for name in options["target"] or () if not among([name], in_blocks)] + blocks
    if not targets or [ALL] in targets:
        # Every column may be a target, so one that a condition names gets a step of its own.
        texts = [text for name in _STEP_CONDITIONS for text in options[name] or ()]
        scoped = {name_key(name): name for text in texts for name in _split_condition(text)[0]}
        named = [name for target in targets for name in target]
        targets += [[name] for name in without([*scoped.values(), ALL], named)]
    # Each mapping holds the options as the job, or one step, is to see them.
    for_job = dict(options)
    for_steps = [dict(options, target=target) for target in targets]
    for name in _STEP_CONDITIONS:
        conditions = [_split_condition(text, targets) for text in options[name] or ()]
        for_job[name] = [sql for columns, sql in conditions if not columns]
        for step in for_steps:
            # A condition that names no target belongs to the job, if the job has such a setting.
            default = [] if name in _JOB_SETTINGS else step["target"]
            step[name] = [sql for columns, sql in conditions if among(columns or default, step["target"])]
    step_settings = ["target", *_STEP_CONDITIONS, *_STEP_ONLY]
    for_job["target"] = [Step(**settings_from(step, step_settings)) for step in for_steps]
    return settings_from(for_job, _JOB_SETTINGS)


def _split_condition(text: str, targets: list[list[str]] | None = None) -> tuple[list[str], str]:
    """Return the targets that a condition names before a colon, if any, and its SQL.

    A colon inside quotes is part of the SQL, and so is the cast `::`.

    >>> _split_condition("job: age >= 15", [["job"], ["income"]])
    (['job'], 'age >= 15')
    """
    head, colon, sql = text.partition(":")
    if not colon or sql.startswith(":") or "'" in head or head.count('"') % 2:
        return [], text
    columns = syntax.split_names(head)
    for column in columns:
        if targets is not None and not any(among([column], target) for target in targets):
            raise SettingsError(
                f"{quoted(text)} is a condition for {quoted(column)}, which is no target. Name one."
            )
    return columns, sql.strip()
