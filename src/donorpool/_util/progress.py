"""Progress messages and warnings, sent to the `donorpool` logger."""

import logging

LOGGER = logging.getLogger("donorpool")


def announce(stage: str) -> None:
    """Log the start of a stage of the run, which the command line shows as progress."""
    LOGGER.info(stage)


def warn(message: str) -> None:
    """Log a warning that no summary will repeat, marked `alone` so that the command line always shows it."""
    LOGGER.warning(message, extra={"alone": True})
