"""The stages of a run, announced on the `donorpool` logger."""

import logging

LOGGER = logging.getLogger("donorpool")


def announce(stage: str) -> None:
    LOGGER.info(stage)


def warn(message: str) -> None:
    """Of something that no summary will mention."""
    LOGGER.warning(message, extra={"alone": True})
