"""The public function `cluster_variables`, which builds a tree of variables that have gaps."""

from donorpool._util.names import Names
from donorpool._util.progress import announce
from donorpool.api.tree import Tree
from donorpool.dataset.items import read_items
from donorpool.errors import check_choice, check_count
from donorpool.io.opening import Data
from donorpool.io.reading import Missing, Reading
from donorpool.varclus.fitting import fit_tree
from donorpool.varclus.hierarchy import LINKAGES
from donorpool.varclus.similarity import SIMILARITIES, TREATMENTS


def cluster_variables(
    data: Data,
    columns: Names = None,
    *,
    similarity: str = "pearson",
    linkage: str = "average",
    missing: str | None = None,
    weight: str | None = None,
    bootstrap: int = 0,
    seed: int = 0,
    codes: Missing = None,
    reading: Reading | None = None,
) -> Tree:
    """Cluster variables that have gaps, to estimate the tree that complete data would have given.

    Args:
        data: A Polars, pandas or Arrow table, a NumPy matrix, or a file's path.
        columns: The variables. By default they are all the columns of numbers that are not ids, and the
            tree's `notes` name the rest.
        similarity: "pearson", "spearman", "affinity" or "signed-affinity". For reverse-keyed items, put
            "abs-" or "squared-" before any but "affinity". "missingness" clusters the patterns of gaps.
        linkage: "average", "single" or "complete".
        missing: The treatment of gaps: "em", "listwise", "pairwise", "ols-fill", "em-fill" or "multiple".
            The default is "em", or "pairwise" if rows have hundreds of gaps.
        weight: A column of row weights.
        bootstrap: The number of resamples from which to measure each branch's support.
        seed: The seed of the bootstrap, and of treatments that draw at random.
        codes: The codes that stand for a gap, by column. Those under "*" apply to every column.
        reading: How to read a file, where that cannot be detected.

    Returns:
        The tree, with its similarities and notes.

    Raises:
        SettingsError: If a column or an option is unknown.
        DataError: If there are under two variables, one is constant or does not hold numbers, a pair shares
            too few rows, or "affinity" meets a negative value.
        FileError: If the file cannot be read.

    Example:
        >>> import polars as pl
        >>> import donorpool as dp
        >>> items = pl.DataFrame({"a": [1, 2, 3, 4, 5], "b": [2, 4, None, 8, 9], "c": [5, 1, 4, 2, 3]})
        >>> dp.cluster_variables(items).cut(2)
        {'a': 1, 'b': 1, 'c': 2}
    """
    check_choice("The similarity", similarity, SIMILARITIES)
    check_choice("The linkage", linkage, LINKAGES)
    check_choice("The treatment of gaps", missing or "em", TREATMENTS)
    check_count("bootstrap", bootstrap, least=0)
    check_count("The seed", seed, least=0)
    announce("Reading")
    items = read_items(data, columns, weight, codes, reading, gaps_only=similarity == "missingness")
    return Tree(**vars(fit_tree(items, similarity, linkage, missing, bootstrap, seed)))
