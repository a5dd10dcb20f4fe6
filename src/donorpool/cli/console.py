"""Progress on standard error, once a run has lasted long enough to wonder about."""

import logging
import sys
import threading
import time

from donorpool._util.progress import LOGGER

QUIET_SECONDS = 1.0


class _Stages(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._start = time.monotonic()
        self._latest, self._speaking = "", False
        timer = threading.Timer(QUIET_SECONDS, self._speak_up)
        timer.daemon = True
        timer.start()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.INFO:
            self._latest = record.getMessage()
            if self._speaking:
                self._show()
        elif getattr(record, "alone", False):  # any other warning also stands in the summary
            print(f"Warning: {record.getMessage()}", file=sys.stderr, flush=True)

    def _speak_up(self) -> None:
        self.acquire()
        self._speaking = True
        self._show()
        self.release()

    def _show(self) -> None:
        if self._latest:
            print(f"[{time.monotonic() - self._start:5.1f} s] {self._latest}", file=sys.stderr, flush=True)


def show_progress() -> None:
    LOGGER.addHandler(_Stages())
    LOGGER.setLevel(logging.INFO)
