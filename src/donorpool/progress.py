"""The stages of a run, announced on the `donorpool` logger."""

import logging

LOGGER = logging.getLogger("donorpool")


def announce(stage: str) -> None:
    LOGGER.info(stage)
