"""The public results of clustering variables: a `Tree`, and the `Comparison` of two."""

from pathlib import Path

lazy from matplotlib.figure import Figure

from donorpool.api.reporting import Reportable, report_output
from donorpool.errors import SettingsError, listed
from donorpool.io.output import FilePath, Writer, table_writer, write_all
from donorpool.report.text.variables import comparison_summary, tree_summary
from donorpool.varclus.agreement import TreeAgreement
from donorpool.varclus.tree import FittedTree, TreePair
lazy from donorpool.report.figures.trees import dendrogram, figure_writer, tanglegram
lazy from donorpool.report.pages.page import Page
lazy from donorpool.report.pages.tree import tree_page


class Tree(FittedTree, Reportable):
    """Variables clustered on 1 - similarity, as `cluster_variables` returns them.

    Attributes:
        hierarchy: The merges, which `linkage_matrix` and `branches` give in standard forms.
        similarity: The matrix of similarities, in the order of `columns`.
        counts: For each pair of variables, the number of rows that its similarity rests on directly.
        coefficient: The name of the similarity.
        linkage: The name of the linkage.
        treatment: The treatment of gaps that was used, or "clustered" for the similarity "missingness".
        rows: The number of rows, without those of zero weight.
        support: For each merge, the share of bootstrap trees that have its branch. It is None if there was
            no bootstrap.
        sources: The file that was read, if any, which no output may overwrite.

    Example:
        >>> import polars as pl
        >>> import donorpool as dp
        >>> items = pl.DataFrame({"a": [1, 2, 3, 4, 5], "b": [2, 4, None, 8, 9], "c": [5, 1, 4, 2, 3]})
        >>> dp.cluster_variables(items).branches["variables"].to_list()
        ['a, b', 'a, b, c']
    """

    def compare(self, other: Tree, *, seed: int = 0) -> Comparison:
        """Measure how alike this tree and another are.

        Args:
            other: A tree of the same variables, which are matched by name.
            seed: The seed of the permutation test, which is random for over seven variables.

        Returns:
            The correlation between the trees, with a p-value and a verdict.

        Raises:
            SettingsError: If `other` is not a tree of the same variables.
        """
        if not isinstance(other, Tree):
            raise SettingsError(
                f"A tree cannot be compared with a {type(other).__name__}. Pass another tree."
            )
        if unshared := set(self.columns) ^ set(other.columns):
            raise SettingsError(
                f"Only one tree has {listed(sorted(unshared))}. Build both on the same columns."
            )
        return Comparison(self, other, TreeAgreement(self.hierarchy, other.hierarchy), seed)

    def plot(self, path: FilePath | None = None, *, clusters: int | None = None) -> Figure:
        """Draw the dendrogram.

        Args:
            path: A file to save it in, ending in .svg, .png or .pdf.
            clusters: A number of clusters to show in colour.

        Returns:
            A new Matplotlib figure.

        Raises:
            SettingsError: If the tree cannot be cut into that many clusters.
            FileError: If the file cannot be written.
        """
        return _save_if_asked(dendrogram(self, clusters), path, self.sources)

    def save(
        self, path: FilePath | None, *, pairs: FilePath | None = None, report: FilePath | None = None
    ) -> None:
        """Write the tree's tables and its report. If one fails, none is written.

        Args:
            path: The file for the table `branches`, whose ending chooses the format, or None to skip it.
            pairs: The file for the table `pairs`.
            report: The file for the HTML report.

        Raises:
            FileError: If a path is the input or cannot be written.
        """
        write_all(table_outputs(self, path, pairs) + report_output(self._page, report), self.sources)

    def summary(self, clusters: int | None = None) -> str:
        """Describe the tree.

        Args:
            clusters: A number of clusters whose variables to list.

        Returns:
            The settings, a dendrogram in characters, any clusters, and the notes.

        Raises:
            SettingsError: If the tree cannot be cut into that many clusters.
        """
        return tree_summary(self, clusters)

    def _page(self) -> Page:
        return tree_page(self)

    def __repr__(self) -> str:
        return self.summary()


class Comparison(TreePair):
    """Two trees compared by Spearman's correlation between their ultrametrics, as `Tree.compare` returns it.

    Attributes:
        first: The tree on which `compare` was called.
        second: The other tree.
        agreement: The ranks from which `spearman`, `p_value` and `verdict` are computed.
        seed: The seed of the permutation test.

    Example:
        >>> import polars as pl
        >>> import donorpool as dp
        >>> items = pl.DataFrame({"a": [1, 2, 3, 4, 5], "b": [2, 4, None, 8, 9], "c": [5, 1, 4, 2, 3]})
        >>> dp.cluster_variables(items).compare(dp.cluster_variables(items, missing="listwise")).verdict
        'same'
    """

    first: Tree
    second: Tree

    def summary(self) -> str:
        """Describe the comparison.

        Returns:
            One line with the verdict, the correlation and its p-value, and whether either tree chains.
        """
        return comparison_summary(self)

    def plot(self, path: FilePath | None = None) -> Figure:
        """Draw the tanglegram, in which the trees face each other and lines join their variables.

        Args:
            path: A file to save it in, ending in .svg, .png or .pdf.

        Returns:
            A new Matplotlib figure.

        Raises:
            FileError: If the file cannot be written.
        """
        return _save_if_asked(tanglegram(self), path, self.first.sources + self.second.sources)

    def __repr__(self) -> str:
        return self.summary()


def table_outputs(tree: Tree, branches: FilePath | None, pairs: FilePath | None) -> list[tuple[Path, Writer]]:
    """The destination and writer of each of a tree's two tables that is given a path."""
    outputs = []
    if branches is not None:
        outputs.append((Path(branches), table_writer(tree.branches, Path(branches))))
    if pairs is not None:
        outputs.append((Path(pairs), table_writer(tree.pairs, Path(pairs))))
    return outputs


def _save_if_asked(figure: Figure, path: FilePath | None, sources: tuple[Path, ...]) -> Figure:
    if path is not None:
        write_all([(Path(path), figure_writer(figure, Path(path)))], sources)
    return figure
