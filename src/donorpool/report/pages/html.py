"""A page as HTML that needs nothing else: a whole document, or a fragment for a notebook."""

import base64
import hashlib
import io
import re
import warnings
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib import style

import donorpool
from donorpool.errors import printable
from donorpool.report.pages.page import Chart, Page, Table

NOTEBOOK_SECTIONS = 2
# Text stays text, so that it is small and can be searched; the salt makes the same page each time.
_SVG = {"svg.fonttype": "none", "svg.hashsalt": "donorpool"}


def document(page: Page) -> str:
    script = _asset("search.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return _rendered("document.html", page=page, sections=page.sections, script=script, digest=digest)


def fragment(page: Page) -> str:
    """The top of the page. It has no script, and its styles reach nothing outside it."""
    return _rendered("fragment.html", page=page, sections=page.sections[:NOTEBOOK_SECTIONS])


def _rendered(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("donorpool.report.pages"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["svg"] = _svg
    environment.tests |= {"chart": lambda b: isinstance(b, Chart), "table": lambda b: isinstance(b, Table)}
    return environment.get_template(template).render(
        css=_asset("page.css"), version=donorpool.__version__, **values
    )


def _asset(name: str) -> Markup:
    return Markup((files("donorpool.report.pages") / "templates" / name).read_text(encoding="utf-8"))


def _svg(chart: Chart) -> Markup:
    text = io.StringIO()
    with style.context(["default", _SVG]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # the browser has its own fonts
        chart.draw().savefig(
            text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    svg = text.getvalue()
    # Matplotlib's style sheet is for `*`, and inline it would reach the whole page.
    svg = re.sub(r"<style.*?</style>", "", svg[svg.index("<svg") :], flags=re.S)
    return Markup(re.sub(r"(<[^>]*>)(?:\s*\n\s*)?", lambda match: _lean(match[1]), svg))


def _lean(tag: str) -> str:
    """Without what the page's style sheet says once, and without digits that no screen could show."""
    tag = re.sub(r' xmlns(:xlink)?="[^"]*"|xlink:|(?<=<g) id="[^"]*"', "", tag)
    tag = re.sub(r"font: ([\d.]+px) [^;\"]*", r"font-size: \1", tag)
    tag = re.sub(r"font-family: [^;\"]*;? ?| transform=\"rotate\(-0 [^\"]*\"", "", tag)
    return tag if tag.startswith("<image") else re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d+", r"\1", tag))
