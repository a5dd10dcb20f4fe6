import os
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from hypothesis import settings

from donorpool.cli.demo import generate_stays

# Tests run side by side, so idle BLAS threads must not spin.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_folder():
    if not DATA.is_dir():
        pytest.skip("the real data in ../shared/data is absent")
    return DATA


@pytest.fixture(scope="session")
def real(data_folder):
    return lambda name: pl.read_parquet(data_folder / f"{name}.parquet")


@pytest.fixture(scope="session")
def stays():
    return generate_stays(6000, seed=1)[0]


@pytest.fixture(scope="session")
def ages(stays):
    """The stays that report an age."""
    return stays.drop_nulls("age")


@pytest.fixture
def csv(tmp_path):
    def write(content, name="in.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def cli(tmp_path):
    def run(*words, **options):
        command = [sys.executable, "-m", "donorpool", *map(str, words)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False, **options)

    return run


@pytest.fixture
def r(tmp_path):
    """Runs R code in the test's folder, and gives the numbers that it prints."""

    def run(package, code):
        load = ["Rscript", "-e", f"suppressMessages(library({package}))"]
        if not shutil.which("Rscript") or subprocess.run(load, capture_output=True, check=False).returncode:
            pytest.skip(f"R with {package} is absent")
        return [float(word) for word in subprocess.check_output([*load, "-e", code], cwd=tmp_path).split()]

    return run
