"""The command line. It mirrors the Python names and holds no statistics."""

import gc
import os
import signal
import sys

from donorpool.cli.console import show_progress
from donorpool.errors import DonorpoolError


def main() -> None:
    # Idle BLAS threads otherwise spin, on the cores that Polars needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # Imports make many objects and no garbage, so the collector need never look at them.
    gc.disable()
    from donorpool.cli import commands, estimating, variable_commands  # noqa: F401  (they join the app)
    from donorpool.cli.app import app

    gc.freeze()
    # A workbook is millions of objects, which it would look through again and again.
    gc.set_threshold(200_000)
    gc.enable()
    # Leave by an exception, so that unfinished files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # A library's half-written file may complain again as it is cleared away, after the error was reported.
    sys.unraisablehook = lambda _: None
    show_progress()
    try:
        app(prog_name="donorpool")
    except DonorpoolError as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit(
            "Error: the job does not fit in memory, and nothing was written. Name fewer columns, or split it."
        )
