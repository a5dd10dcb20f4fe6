"""What a command prints: its summary on standard output, and progress and warnings on standard error."""

import logging
import sys
import threading
import time
from pathlib import Path

from donorpool._util.progress import LOGGER
from donorpool.errors import printable

# Progress is shown only after this long, so that a short run prints nothing but its summary.
QUIET_SECONDS = 1.0


class _ProgressHandler(logging.Handler):
    """Prints each stage of a run with the time elapsed, once the run has lasted `QUIET_SECONDS`."""

    def __init__(self) -> None:
        super().__init__()
        self._start = time.monotonic()
        self._stage = ""
        self._quiet = True
        timer = threading.Timer(QUIET_SECONDS, self._end_quiet)
        timer.daemon = True
        timer.start()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.INFO:
            self._stage = record.getMessage()
            self._print_stage()
        # A warning that is not marked `alone` is repeated in the summary, so it is not printed here.
        elif getattr(record, "alone", False):
            print(f"Warning: {record.getMessage()}", file=sys.stderr, flush=True)

    def _end_quiet(self) -> None:
        self.acquire()
        self._quiet = False
        self._print_stage()
        self.release()

    def _print_stage(self) -> None:
        if self._stage and not self._quiet:
            print(f"[{time.monotonic() - self._start:5.1f} s] {self._stage}", file=sys.stderr, flush=True)


def show_progress() -> None:
    LOGGER.addHandler(_ProgressHandler())
    LOGGER.setLevel(logging.INFO)


def print_summary(summary: str, *written: Path | None) -> None:
    """Print a command's summary and the files that it wrote. None stands for an output not asked for."""
    print(summary)
    if paths := [printable(str(path)) for path in written if path]:
        *others, last = paths
        print(f"\nWrote {', '.join(others)} and {last}" if others else f"\nWrote {last}")
