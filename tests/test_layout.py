"""The source keeps its layers, its sizes and its light start-up."""

import ast
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import donorpool

SOURCE = Path(donorpool.__file__).parent
TESTS = Path(__file__).parent
# A package may import only from those before it.
LAYERS = [
    "errors",
    "notes",
    "_util",
    "columns",
    "io",
    "edits",
    "sampling",
    "clustering",
    "spec",
    "dataset",
    "classes",
    "hotdeck",
    "engine",
    "inference",
    "evaluation",
    "varclus",
    "report",
    "api",
    "__init__",
    "cli",
    "__main__",
]
MOST_FILES = 20


def module_name(path):
    parts = path.relative_to(SOURCE).with_suffix("").parts
    return ".".join(parts[:-1] if parts[-1] == "__init__" and len(parts) > 1 else parts)


TREES = {module_name(path): ast.parse(path.read_text(encoding="utf-8")) for path in SOURCE.rglob("*.py")}


def imported_by(tree):
    """Our own modules that a module imports, lazily or not."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "Imports are absolute."
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        for package, _, name in (name.partition(".") for name in names):
            if package == "donorpool":
                yield name if name in TREES else name.rpartition(".")[0] or "__init__"


IMPORTS = {name: set(imported_by(tree)) for name, tree in TREES.items()}


def layer(module):
    return LAYERS.index(module.partition(".")[0])


def test_a_module_imports_only_from_its_own_layer_and_earlier_ones():
    pairs = [(module, other) for module, others in IMPORTS.items() for other in others]
    assert len(pairs) > 500
    assert [pair for pair in pairs if layer(pair[1]) > layer(pair[0])] == []


def test_no_files_import_each_other_in_a_circle():
    assert set(TopologicalSorter(IMPORTS).static_order()) == set(TREES)


def test_every_import_is_at_the_top_of_its_file():
    nested = [
        name
        for name, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Import | ast.ImportFrom) and node not in tree.body
    ]
    assert nested == []


def test_no_folder_is_crowded():
    files = Counter(path.parent for path in SOURCE.rglob("*.py"))
    assert {folder: count for folder, count in files.items() if count > MOST_FILES} == {}


def test_no_class_name_is_used_twice():
    nodes = (node for tree in TREES.values() for node in ast.walk(tree))
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_tests_mirror_the_source():
    folders = {path.parent.relative_to(TESTS) for path in TESTS.rglob("test_*.py")}
    assert [folder for folder in folders if not (SOURCE / folder).is_dir()] == []


def test_the_main_job_imports_no_heavy_library(csv, tmp_path):
    csv("x,y\n" + "1,1\n2,2\n1,\n" * 6)
    script = (
        "import atexit, sys; from donorpool.cli import main;"
        "heavy = {'pandas', 'pyarrow', 'scipy', 'sklearn', 'matplotlib', 'jinja2', 'openpyxl', 'pyspark'};"
        "atexit.register(lambda: print(heavy & set(sys.modules))); main()"
    )
    words = ["impute", "in.csv", "-o", "out.csv", "--target", "y", "--by", "x"]
    printed = subprocess.check_output([sys.executable, "-c", script, *words], cwd=tmp_path, text=True)
    assert printed.splitlines()[-1] == "set()"
