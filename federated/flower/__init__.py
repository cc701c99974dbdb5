"""The one adapter to Flower's internals. It is written against flwr 1.42.0, which is pinned.

Outside it, inpp uses only Flower's public app API.
"""

import logging


def replace(owner: object, name: str, value: object) -> None:
    """Swap one of Flower's parts, and fail loudly if another version has moved it."""
    getattr(owner, name)
    setattr(owner, name, value)


def quieten() -> None:
    """Flower logs several lines for each message. Call this once it has been imported."""
    logger, handler = logging.getLogger("flwr"), logging.StreamHandler()
    handler.setFormatter(
        logging.Formatter("%(asctime)s %(levelname)s Flower: %(message)s", "%F %T")
    )
    logger.handlers = [handler]
    logger.setLevel(logging.ERROR)
    logger.propagate = False
