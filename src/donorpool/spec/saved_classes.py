"""The saved form of imputation classes, and its JSON text.

Newly built classes are applied through this form too, so a replay gives exactly the same classes. The names
and the order of the fields are the file format: changing them needs a new version and a migration.
"""

import re
from collections.abc import Sequence
from typing import Annotated, Final, Literal

import msgspec
from msgspec import Meta, Struct

from donorpool.columns.column import Form
from donorpool.errors import FileError, printable

FORMAT: Final = "donorpool-classes"
# Learned classes are saved in the latest format. The other methods use nothing that format 1 lacks.
VERSION = 2
FEWEST_TO_SHOW = 5  # A statistic of fewer respondents is withheld, since it could disclose their values.

type Count = Annotated[int, Meta(ge=1)]
type Vector = list[Annotated[int, Meta(ge=-(2**24), le=2**24)]]


class SavedStruct(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A part of the saved form. Fields at their defaults are not written, and unknown ones are refused."""


class Auxiliary(SavedStruct, frozen=True):
    """A column that the classes use.

    Attributes:
        name: The column's name.
        form: Whether its values were read as numbers, dates or codes.
        edges: If the column is cut into bands, the lower edge of each band after the first.
        unknown_is_level: Whether enough respondents lacked a value for "unknown" to be a level of its own.
        in_cells: Whether it defines cells. A column that does not is used only by the indices.
    """

    name: str
    form: Form
    edges: list[float] | None = None
    unknown_is_level: bool = False
    in_cells: bool = True


class View(SavedStruct, frozen=True):
    """A rule that groups the levels of one column, to make a factor for the additive model.

    With none of the optional fields, every level is a group by itself.

    Attributes:
        column: The column's name.
        prefix: Codes are grouped by this many leading characters.
        edges: Numbers are grouped into bands with these edges.
        kinds: Each level joins the group whose centre, among these, is nearest to the level's main effect.
        knots: The column is an index. Its effect is given at these values, and is linear between them.
    """

    column: str
    prefix: Count | None = None
    edges: list[float] | None = None
    kinds: list[Vector] | None = None
    knots: list[int] | None = None


class Term(SavedStruct, frozen=True):
    """A term of the additive model: the main effect of one view, or the interaction of two.

    `effects` gives the vector that each level adds to a cell's score. A level that is absent adds nothing.
    """

    views: Annotated[list[View], Meta(min_length=1, max_length=2)]
    effects: dict[str, Vector]


class Curve(SavedStruct, frozen=True):
    """A function of one column, in an index.

    Attributes:
        column: The column's name.
        values: The function's value at each knot or category.
        knots: For a quantity. The function is linear between the knots, and constant beyond them.
        categories: For any other column. A value that is none of these counts as unknown.
        unknown: The function's value where the column's is unknown.
        share: The percentage of the index's variance that is lost where the column's value is unknown.
    """

    column: str
    values: list[Annotated[int, Meta(ge=-(2**40), le=2**40)]]
    knots: list[float] | None = None
    categories: list[str] | None = None
    unknown: Annotated[int, Meta(ge=-(2**40), le=2**40)] = 0
    share: Annotated[int, Meta(ge=0, le=100)] = 0


class Index(SavedStruct, frozen=True):
    """A linear predictor: the intercept, plus each effect, plus each product of two curves divided by 64.

    That sum is divided by 64, rounded, and kept between -384 and 384.
    """

    intercept: Annotated[int, Meta(ge=-(2**50), le=2**50)]
    effects: Annotated[list[Curve], Meta(min_length=1)]
    products: list[tuple[Curve, Curve]] = []


def index_name(number: int) -> str:
    """Returns the name by which terms refer to an index, given its place from 0."""
    return f"(index {number + 1})"


class ScoreRule(SavedStruct, frozen=True, tag="scores"):
    """The rule of learned classes: a cell's class is the one with the centre nearest its sum of effects."""

    terms: list[Term]
    indices: list[Index] = []


class ListRule(SavedStruct, frozen=True, tag="list"):
    """The rule of classes that list their cells.

    Attributes:
        columns: The columns whose values are listed.
        cells: Values of those columns, or of the first few of them, each with a class number.
        patterns: Codes and prefixes of the first column, each with a class number, for cells not listed.
        otherwise: The catch-all class for all other cells, if there is one.
    """

    columns: list[str]
    cells: list[tuple[list[str | None], Count]]
    patterns: list[tuple[str, Count]] = []
    otherwise: Count | None = None


class Profile(SavedStruct, frozen=True):
    """One class, as it was in the data that it was built from. Classes are numbered from 1, in order.

    The statistics of the target are left out if the class has too few donors to show them safely.

    Attributes:
        centre: The class's position among the target vectors.
        codes: Its typical values of the auxiliary columns, in words.
        cells: The number of its cells that have donors.
        donors: The number of its donors.
        name: Its name, if it is a special group, a catch-all or one of an office's own classes.
        by_group: The number of its donors in each of the definition's `groups`.
        own_pools: The number of its cells that have enough donors to be a pool by themselves.
        reach: The greatest distance from its centre over which a small pool is widened, if there is a limit.
        mean: The mean of the target, which is text for a date.
        sd: The standard deviation of the target.
        mode: The most common value of a discrete target.
        mode_share: The share of the donors that have that value.
    """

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
    """The rules for forming donor pools from classes.

    Attributes:
        min_donors: A pool with fewer donors is widened to the nearest classes.
        own_pool_donors: A cell with this many donors is a pool by itself. With None, no cell is.
        max_own_pools: At most this many cells, the largest, are pools by themselves.
    """

    min_donors: Count
    own_pool_donors: Count | None = None
    max_own_pools: Annotated[int, Meta(ge=0)] | None = None


class Component(SavedStruct, frozen=True):
    """A principal component of the cells' standardised moments, with its share of variance and loadings."""

    share: float
    mean: float
    sd: float
    skewness: float


class HomogeneityTest(SavedStruct, frozen=True, array_like=True):
    """A chi-square test of whether the target differs between the `within` groups of a `by` combination."""

    cell: list[str | None]
    chi_square: float
    df: int
    p_value: float
    differs: bool


class ClusterFit(SavedStruct, frozen=True):
    """How well the classes explain Langlet's scores, in the statistics that SAS's FASTCLUS reports.

    Attributes:
        cells: The number of cells that were scored.
        r_squared: The share of each score's variance that lies between the classes, and the "pooled" share.
        pseudo_f: The pseudo F statistic.
        expected_r_squared: The pooled R² to be expected if the scores were uniformly distributed.
        ccc: The cubic clustering criterion.
        seeding: How the seeds of k-means were chosen, or "ward".
        curve: Numbers of clusters, each with its pooled R².
        components: The principal components of the cells' mean, standard deviation and skewness.
        agreement: The tests that decided which `by` combinations were split by `within` group.
    """

    cells: int
    r_squared: dict[str, float]
    pseudo_f: float | None = None
    expected_r_squared: float | None = None
    ccc: float | None = None
    seeding: str = ""
    curve: list[tuple[int, float]] = []
    components: list[Component] = []
    agreement: list[HomogeneityTest] = []


class Declarations(SavedStruct, frozen=True):
    """What the user declared about the data when the classes were built, which a replay must respect."""

    missing: dict[str, list[str]] = {}
    not_applicable: dict[str, list[str]] = {}
    kind: dict[str, Literal["number", "category"]] = {}
    exact: list[str] = []
    where: str | None = None


class Definition(SavedStruct, frozen=True, kw_only=True):
    """A set of imputation classes, which is the whole content of a saved file.

    Attributes:
        format: The name of the file format.
        version: The version of the file format.
        method: The name of the method that built the classes.
        target: The column that they were built to impute.
        also: Further columns that they were built to suit.
        kind: The kind of value that the target holds.
        by: The columns that were offered as predictors.
        within: The columns on which a donor must match its recipient.
        weight: The column of survey weights, if there was one.
        step: The number of the job's step for which they were built.
        declared: What the user declared about the data.
        pooling: The rules for forming donor pools.
        auxiliaries: The columns that the classes use.
        useless: The `by` columns that did not predict the target.
        withheld: The target's follow-ups and derived columns, if the classes are for those who lack them.
        groups: The titles of the `within` groups by which each class counts its donors.
        fit: How well the classes explain Langlet's scores, for his method or an office's grouping.
        held_out: In format 1, each number of classes that cross-validation tried, with its held-out R².
        explained: Each number of classes that was tried, with the R² that it had among the respondents.
        classes: The description of each class.
        rule: How a cell is assigned to a class.
        earlier_sweeps: If the target was imputed in sweeps, the classes of each sweep before the last.
    """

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
    withheld: list[str] = []
    groups: list[str] = []
    fit: ClusterFit | None = None
    held_out: list[tuple[Count, float]] = []
    explained: list[tuple[Count, float]] = []
    classes: Annotated[list[Profile], Meta(min_length=1)]
    rule: ScoreRule | ListRule
    earlier_sweeps: list[Definition] = []


class _Envelope(Struct):
    """The fields that every version of the format has. They are read first, to check the version."""

    format: Literal["donorpool-classes"]
    version: int


def without_column(definition: Definition, name: str) -> Definition:
    """Returns learned classes without one auxiliary or its terms. Other classes are returned unchanged."""
    if not isinstance(definition.rule, ScoreRule) or all(a.name != name for a in definition.auxiliaries):
        return definition
    terms = [term for term in definition.rule.terms if all(view.column != name for view in term.views)]
    auxiliaries = [auxiliary for auxiliary in definition.auxiliaries if auxiliary.name != name]
    return msgspec.structs.replace(
        definition, auxiliaries=auxiliaries, rule=ScoreRule(terms, definition.rule.indices)
    )


def to_json(definition: Definition) -> str:
    """Returns the JSON text of classes, indented for review but with each vector or listed cell on a line."""
    text = msgspec.json.format(msgspec.json.encode(definition), indent=1).decode()
    # JSON escapes any line break inside a string, so these patterns can match only the indentation.
    innermost = r'\[\n(?: *(?:"(?:[^"\\\n]|\\.)*"|[-+\w.]+),?\n)+ *\]'
    text = re.sub(innermost, lambda match: re.sub(r"\n *", " ", match[0]), text)
    return re.sub(r"\[\n *(\[.*\],)\n *(\d+)\n *\]", r"[ \1 \2 ]", text) + "\n"


def from_json(text: str | bytes, label: str) -> Definition:
    """Reads classes from JSON text. `label` names the source of the text in an error message.

    Raises:
        FileError: If the text does not hold valid classes, or has another version of the format.
    """
    try:
        version = msgspec.json.decode(text, type=_Envelope).version
        if not 1 <= version <= VERSION:
            raise FileError(
                f"{label} holds classes in format {version}, and this donorpool reads formats up to "
                f"{VERSION}. Upgrade donorpool."
            )
        definition = msgspec.json.decode(text, type=Definition)
        _check_consistency(definition)
    except (msgspec.MsgspecError, ValueError) as error:
        raise FileError(
            f"{label} does not hold valid classes: {printable(str(error))}. Restore it, or build them again."
        ) from None
    return definition


def _check_consistency(definition: Definition) -> None:
    """Raises ValueError if the parts of a definition contradict each other, which types cannot detect."""
    names = {auxiliary.name for auxiliary in definition.auxiliaries}
    vectors = [profile.centre for profile in definition.classes if profile.centre is not None]
    edges: list[Sequence[float] | None] = [auxiliary.edges for auxiliary in definition.auxiliaries]
    rule = definition.rule
    if isinstance(rule, ScoreRule):
        views = [view for term in rule.terms for view in term.views]
        used = {view.column for view in views} - set(map(index_name, range(len(rule.indices))))
        if used - {auxiliary.name for auxiliary in definition.auxiliaries if auxiliary.in_cells}:
            raise ValueError("its terms disagree with its auxiliaries")
        used |= {curve.column for index in rule.indices for curve in _checked_curves(index)}
        for term in rule.terms:
            if (knots := term.views[0].knots) is not None and list(term.effects) != list(map(str, knots)):
                raise ValueError("a smooth term's effects disagree with its knots")
        if len(vectors) < len(definition.classes):
            raise ValueError("a class has no centre")
        main_views = [term.views[0] for term in rule.terms if len(term.views) == 1]
        if any(view.kinds == [] for view in views) or any(view.kinds for view in main_views):
            raise ValueError("a term's kinds are misplaced")
        vectors += [effect for term in rule.terms for effect in term.effects.values()]
        vectors += [kind for view in views for kind in view.kinds or ()]
        edges += [cuts for view in views for cuts in (view.edges, view.knots)]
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
    if any(cuts is not None and (not cuts or list(cuts) != sorted(set(cuts))) for cuts in edges):
        raise ValueError("some edges are not in rising order")
    for earlier in definition.earlier_sweeps:
        _check_consistency(earlier)


def _checked_curves(index: Index) -> list[Curve]:
    """Returns all of an index's curves, or raises ValueError if any disagrees with its column's knots."""
    scales = {curve.column: (curve.knots, curve.categories) for curve in index.effects}
    curves = [*index.effects, *(curve for pair in index.products for curve in pair)]
    for curve in curves:
        places = curve.knots or curve.categories or []
        is_rising = curve.knots is None or curve.knots == sorted(set(curve.knots))
        is_shared = scales.get(curve.column) == (curve.knots, curve.categories)
        if not (is_rising and is_shared and 2 <= len(places) == len(curve.values) <= 1000):
            raise ValueError("a curve disagrees with its knots or categories")
    return curves
