"""The command line. It mirrors the Python names and holds no statistics."""

import gc
import signal
import sys

from donorpool.cli.commands import app
from donorpool.cli.console import show_progress
from donorpool.errors import DonorpoolError


def main() -> None:
    gc.freeze()  # spares the collector a walk over every imported object, above all at exit
    # Leave by an exception, so that unfinished files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    show_progress()
    try:
        app(prog_name="donorpool")
    except DonorpoolError as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit(
            "Error: the job does not fit in memory, and nothing was written. Name fewer columns, or split it."
        )
