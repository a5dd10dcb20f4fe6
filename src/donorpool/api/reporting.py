"""What every result that has a report can do. Matplotlib and Jinja load only when one is asked for."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

lazy from matplotlib.figure import Figure

from donorpool._util.progress import announce
from donorpool.errors import SettingsError, check_choice
from donorpool.io.output import FilePath, Writer, check_destinations, write_all
lazy from donorpool.report.pages.html import document, fragment
lazy from donorpool.report.pages.page import Page, check_report_name


class Reportable(ABC):
    """A result that has a report, and that shows it in a notebook."""

    sources: tuple[Path, ...]

    @abstractmethod
    def _page(self) -> Page: ...

    def report(self, path: FilePath | None = None) -> str:
        """Make one self-contained HTML page, which discloses no respondent.

        Args:
            path: A file to which the page is also written.

        Returns:
            The page's HTML.

        Raises:
            FileError: If the file cannot be written, is an input, or is not named as a web page.
        """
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
        """Draw one of the report's figures.

        Args:
            name: One of `figures`.

        Returns:
            A new Matplotlib figure.

        Raises:
            SettingsError: If the report has no such figure.
        """
        charts = {chart.name: chart for chart in self._page().charts()}
        if not charts:
            raise SettingsError(
                "This result has no figures, for lack of gaps or respondents. See its summary."
            )
        check_choice("The figure", name, list(charts))
        return charts[name].draw()

    def _repr_html_(self) -> str:
        return fragment(self._page())


def report_output(page: Callable[[], Page], path: FilePath | None) -> list[tuple[Path, Writer]]:
    """The report, if a path is given, as one of several files that are written all or none."""
    if path is None:
        return []
    check_report_name(Path(path))
    announce("Drawing the report")
    content = document(page()).encode()
    return [(Path(path), lambda file: file.write(content))]
