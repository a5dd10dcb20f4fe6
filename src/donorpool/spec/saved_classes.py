"""The saved form of classes. It is all that a replay needs, so what is saved is what is used."""

import re
from typing import Annotated, Final, Literal

import msgspec
from msgspec import Meta, Struct

from donorpool.columns.column import Form
from donorpool.errors import FileError, printable

FORMAT: Final = "donorpool-classes"
VERSION = 1
FEWEST_TO_SHOW = 5  # below this many respondents, a statistic is close to someone's own value

Count = Annotated[int, Meta(ge=1)]
Vector = list[Annotated[int, Meta(ge=-(2**24), le=2**24)]]


class SavedStruct(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Auxiliary(SavedStruct, frozen=True):
    """A column that defines cells, and how it was read. With `edges`, only its band counts."""

    name: str
    form: Form
    edges: list[float] | None = None
    unknown_is_level: bool = False


class View(SavedStruct, frozen=True):
    """A way to group one column's levels: by prefix, by band, by like effects, or else one by one."""

    column: str
    prefix: Count | None = None
    edges: list[float] | None = None
    kinds: list[Vector] | None = None


class Term(SavedStruct, frozen=True):
    """What the levels of one view, or of two crossed, add to a cell's score."""

    views: Annotated[list[View], Meta(min_length=1, max_length=2)]
    effects: dict[str, Vector]


class Scored(SavedStruct, frozen=True, tag="scores"):
    """A cell belongs to the class whose centre is nearest to the sum of its effects."""

    terms: list[Term]


class Listed(SavedStruct, frozen=True, tag="list"):
    """Each row of `cells` holds values of `columns`, or of the leading ones, and then their class.

    A cell in no row goes by the `patterns` on its first column, and failing that to the class `otherwise`.
    """

    columns: list[str]
    cells: list[tuple[list[str | None], Count]]
    patterns: list[tuple[str, Count]] = []
    otherwise: Count | None = None


class Profile(SavedStruct, frozen=True):
    """One class, as it stood in the data that it was built from. Classes are numbered from 1, in order."""

    centre: Vector | None
    codes: str
    cells: int
    donors: int
    name: str | None = None
    by_group: list[int] = []
    own_pools: int = 0
    reach: Annotated[int, Meta(ge=0)] | None = None
    mean: float | str | None = None
    sd: float | None = None
    mode: str | None = None
    mode_share: float | None = None


class Pooling(SavedStruct, frozen=True):
    min_donors: Count
    own_pool_donors: Count | None = None
    max_own_pools: Annotated[int, Meta(ge=0)] | None = None


class Component(SavedStruct, frozen=True):
    """A principal component of the standardised moments: its share of their variance, and its loadings."""

    share: float
    mean: float
    sd: float
    skewness: float


class Agreement(SavedStruct, frozen=True, array_like=True):
    """A test of whether one cell's `within` groups have the same distribution."""

    cell: list[str | None]
    chi_square: float
    df: int
    p_value: float
    differs: bool


class Fit(SavedStruct, frozen=True):
    """How well the classes explain Langlet's scores, over this many cells."""

    cells: int
    r_squared: dict[str, float]
    pseudo_f: float | None = None
    expected_r_squared: float | None = None
    ccc: float | None = None
    seeding: str = ""
    curve: list[tuple[int, float]] = []
    components: list[Component] = []
    agreement: list[Agreement] = []


class Declarations(SavedStruct, frozen=True):
    """What the user declared when the classes were built, which a replay must not forget."""

    missing: dict[str, list[str]] = {}
    not_applicable: dict[str, list[str]] = {}
    kind: dict[str, Literal["number", "category"]] = {}
    exact: list[str] = []
    where: str | None = None


class Definition(SavedStruct, frozen=True, kw_only=True):
    format: Literal["donorpool-classes"]
    version: int
    method: str
    target: str
    also: list[str] = []
    kind: Literal["number", "date", "category"]
    by: list[str]
    within: list[str]
    weight: str | None
    step: int = 1
    declared: Declarations = Declarations()
    pooling: Pooling
    auxiliaries: list[Auxiliary]
    useless: list[str]
    groups: list[str] = []
    fit: Fit | None = None
    held_out: list[tuple[Count, float]] = []
    classes: Annotated[list[Profile], Meta(min_length=1)]
    rule: Scored | Listed


class _Envelope(Struct):
    format: Literal["donorpool-classes"]
    version: int


def without_column(definition: Definition, name: str) -> Definition:
    """Learned classes with no effect of one auxiliary."""
    if not isinstance(definition.rule, Scored) or all(a.name != name for a in definition.auxiliaries):
        return definition
    terms = [term for term in definition.rule.terms if all(view.column != name for view in term.views)]
    auxiliaries = [auxiliary for auxiliary in definition.auxiliaries if auxiliary.name != name]
    return msgspec.structs.replace(definition, auxiliaries=auxiliaries, rule=Scored(terms=terms))


def to_json(definition: Definition) -> str:
    """Indented for review, with each vector on one line."""
    text = msgspec.json.format(msgspec.json.encode(definition), indent=1).decode()
    # A line break inside a JSON string is escaped, so these patterns see only the layout.
    innermost = r'\[\n(?: *(?:"(?:[^"\\\n]|\\.)*"|[-+\w.]+),?\n)+ *\]'
    text = re.sub(innermost, lambda match: re.sub(r"\n *", " ", match[0]), text)
    return re.sub(r"\[\n *(\[.*\],)\n *(\d+)\n *\]", r"[ \1 \2 ]", text) + "\n"


def from_json(text: str | bytes, label: str) -> Definition:
    try:
        version = msgspec.json.decode(text, type=_Envelope).version
        if version != VERSION:
            raise FileError(
                f"{label} holds classes in format {version}, and this donorpool reads format {VERSION}. "
                "Upgrade donorpool."
            )
        definition = msgspec.json.decode(text, type=Definition)
        _check(definition)
    except (msgspec.MsgspecError, ValueError) as error:
        raise FileError(
            f"{label} does not hold valid classes: {printable(str(error))}. Restore it, or build them again."
        ) from None
    return definition


def _check(definition: Definition) -> None:
    """What the types cannot say: that the parts agree with each other."""
    names = {auxiliary.name for auxiliary in definition.auxiliaries}
    vectors = [profile.centre for profile in definition.classes if profile.centre is not None]
    edges = [auxiliary.edges for auxiliary in definition.auxiliaries]
    rule = definition.rule
    if isinstance(rule, Scored):
        views = [view for term in rule.terms for view in term.views]
        used = {view.column for view in views}
        if len(vectors) < len(definition.classes):
            raise ValueError("a class has no centre")
        if any(view.kinds == [] for view in views) or any(
            t.views[0].kinds for t in rule.terms if not t.views[1:]
        ):
            raise ValueError("a term's kinds are misplaced")
        vectors += [effect for term in rule.terms for effect in term.effects.values()]
        vectors += [kind for view in views for kind in view.kinds or ()]
        edges += [view.edges for view in views]
    else:
        used = set(rule.columns)
        numbers = [number for _, number in (*rule.cells, *rule.patterns)] + [rule.otherwise or 1]
        if any(len(values) > len(used) for values, _ in rule.cells) or (rule.patterns and not used):
            raise ValueError("a listed cell has more values than there are columns")
        if max(numbers) > len(definition.classes):
            raise ValueError("a listed class does not exist")
    if any(len(profile.by_group) != len(definition.groups) for profile in definition.classes):
        raise ValueError("a class's donors by group disagree with its groups")
    if not used | set(definition.within) <= names <= {*definition.by, *definition.within, definition.weight}:
        raise ValueError("its columns disagree with its auxiliaries")
    if len({len(vector) for vector in vectors}) > 1:
        raise ValueError("its centres and effects differ in length")
    if any(cuts is not None and (not cuts or cuts != sorted(set(cuts))) for cuts in edges):
        raise ValueError("some edges are not in rising order")
