"""What every result that has a report can do. Matplotlib and Jinja load only when one is asked for."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from donorpool._util.progress import announce
from donorpool.errors import SettingsError, check_choice
from donorpool.io.output import Writer, check_destinations, write_all
from donorpool.report.pages.page import Page, check_report_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FilePath = str | os.PathLike[str]


class Reportable(ABC):
    sources: tuple[Path, ...]

    @abstractmethod
    def _page(self) -> Page: ...

    def report(self, path: FilePath | None = None) -> str:
        """One self-contained HTML page that gives away no respondent; written too, if a path is given."""
        from donorpool.report.pages.html import document

        if path is None:
            return document(self._page())
        check_report_name(Path(path))
        check_destinations([Path(path)], self.sources)
        text = self.report()
        write_all([(Path(path), lambda file: file.write(text.encode()))], self.sources)
        return text

    @property
    def figures(self) -> list[str]:
        """The names of the report's figures."""
        return [chart.name for chart in self._page().charts()]

    def figure(self, name: str) -> Figure:
        """One of the report's figures, as a new Matplotlib figure."""
        charts = {chart.name: chart for chart in self._page().charts()}
        if not charts:
            raise SettingsError(
                "This result has no figures, for lack of gaps or respondents. See its summary."
            )
        check_choice("The figure", name, list(charts))
        return charts[name].draw()

    def _repr_html_(self) -> str:
        from donorpool.report.pages.html import fragment

        return fragment(self._page())


def report_output(page: Callable[[], Page], path: FilePath | None) -> list[tuple[Path, Writer]]:
    """The page, if it is wanted, as one of several files that are written all or none."""
    if path is None:
        return []
    from donorpool.report.pages.html import document

    check_report_name(Path(path))
    announce("Drawing the report")
    content = document(page()).encode()
    return [(Path(path), lambda file: file.write(content))]
