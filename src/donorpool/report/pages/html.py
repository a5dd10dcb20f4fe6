"""Rendering a page as self-contained HTML, either as a whole document or as a fragment for a notebook."""

import base64
import hashlib
import io
import re
import warnings
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib import style

from donorpool._util.version import __version__
from donorpool.errors import printable
from donorpool.report.pages.page import Chart, Page, PageTable

NOTEBOOK_SECTIONS = 2  # A notebook shows only this many sections of a page.
# Labels stay text in the SVG, so they are small and searchable. A fixed salt makes its ids reproducible.
_SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "donorpool"}


def document(page: Page) -> str:
    """A whole HTML document. Its content security policy lets only the search script run, by its digest."""
    script = _read_asset("search.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return _render("document.html", page=page, sections=page.sections, script=script, digest=digest)


def fragment(page: Page) -> str:
    """The first sections of a page, for a notebook. It has no script, and its styles affect nothing else."""
    return _render("fragment.html", page=page, sections=page.sections[:NOTEBOOK_SECTIONS])


def _render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("donorpool.report.pages"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_without_control_characters,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["svg"] = _inline_svg
    environment.tests |= {
        "chart": lambda block: isinstance(block, Chart),
        "table": lambda block: isinstance(block, PageTable),
    }
    css = _read_asset("page.css")
    return environment.get_template(template).render(css=css, version=__version__, **values)


def _without_control_characters(value: object) -> object:
    """Makes any text that a template inserts printable, unless it is finished HTML."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _read_asset(name: str) -> Markup:
    return Markup((files("donorpool.report.pages") / "templates" / name).read_text(encoding="utf-8"))


def _inline_svg(chart: Chart) -> Markup:
    """Draws a chart as an SVG element, in Matplotlib's default style whatever the user has configured."""
    buffer = io.StringIO()
    no_metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    with style.context(["default", _SVG_STYLE]), warnings.catch_warnings():
        # A glyph that Matplotlib's font lacks does not matter, since the browser uses its own fonts.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")
        chart.draw().savefig(buffer, format="svg", metadata=no_metadata)
    svg = buffer.getvalue()
    # Matplotlib's style sheet selects `*`, so inside a page it would apply to every element.
    svg = re.sub(r"<style.*?</style>", "", svg[svg.index("<svg") :], flags=re.S)
    return Markup(re.sub(r"(<[^>]*>)(?:\s*\n\s*)?", lambda match: _minify_tag(match[1]), svg))


def _minify_tag(tag: str) -> str:
    """Shortens an SVG tag by dropping namespaces, group ids, font names and decimals beyond the second."""
    tag = re.sub(r' xmlns(:xlink)?="[^"]*"|xlink:|(?<=<g) id="[^"]*"', "", tag)
    tag = re.sub(r"font: ([\d.]+px) [^;\"]*", r"font-size: \1", tag)
    tag = re.sub(r"font-family: [^;\"]*;? ?| transform=\"rotate\(-0 [^\"]*\"", "", tag)
    return tag if tag.startswith("<image") else re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d+", r"\1", tag))
