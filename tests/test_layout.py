import ast
import subprocess
import sys
from pathlib import Path

import donorpool

LAYERS = [
    *(
        "errors",
        "threads",
        "arrays",
        "progress",
        "tables",
        "sampling",
        "clustering",
        "normal",
        "classes",
        "hotdeck",
    ),
    *("inference", "jobs", "variables", "studies", "report", "spark", "api", "cli"),
]
SOURCE = Path(donorpool.__file__).parent


def test_a_module_imports_only_from_layers_above_it():
    for path in SOURCE.glob("*/*.py"):
        allowed = LAYERS[: LAYERS.index(path.parent.name) + 1]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("donorpool."):
                assert node.module.split(".")[1] in allowed, f"{path} imports {node.module}"


def test_the_main_job_imports_no_heavy_library():
    script = (
        "import sys, polars as pl, donorpool as dp, donorpool.cli.commands, donorpool.cli.variable_commands;"
        "dp.impute(pl.DataFrame({'x': [1, 2] * 9, 'y': [1, 2, None] * 6}), 'y', by='x').summary();"
        "print({'pandas', 'pyarrow', 'scipy', 'sklearn', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_every_public_name_loads_and_is_documented():
    assert all(getattr(donorpool, name).__doc__ for name in donorpool.__all__)
