"""The one adapter to Flower's internals. It is written against flwr 1.42.0, which is pinned.

Outside it, inpp uses only Flower's public app API.
"""

import logging
import sys
from functools import partial
from types import ModuleType, SimpleNamespace

_DATABASES = {
    "flwr.supercore.object_store.sql_object_store": "SqlObjectStore",
    "flwr.server.superlink.linkstate.sql_linkstate": "SqlLinkState",
}


def replace(owner: object, name: str, value: object) -> None:
    """Swap one of Flower's parts, and fail loudly if another version has moved it."""
    getattr(owner, name)
    setattr(owner, name, value)


def leave_out_databases() -> None:
    """Keep SQLAlchemy from loading. It would add 30 MB and half again to Flower's start."""
    for module, name in _DATABASES.items():
        stand_in = ModuleType(module)
        setattr(stand_in, name, None)
        sys.modules.setdefault(module, stand_in)


def ignore_proxies() -> None:
    """Keep Flower's clients from reading the proxy settings, as they fail on some sound ones.

    None of them is used: each is given a connection of ours.
    """
    import httpx
    from flwr.supercore.protobuf import client

    direct = {"Client": partial(httpx.Client, trust_env=False)}
    replace(client, "httpx", SimpleNamespace(**vars(httpx) | direct))


def quieten() -> None:
    """Log only Flower's errors, and not several lines a message. Call it after the import."""
    logger, handler = logging.getLogger("flwr"), logging.StreamHandler()
    handler.setFormatter(
        logging.Formatter("%(asctime)s %(levelname)s Flower: %(message)s", "%F %T")
    )
    logger.handlers = [handler]
    logger.setLevel(logging.ERROR)
    logger.propagate = False
