"""The wire contract as the stubs describe it."""

import importlib
import pkgutil

import inpp.protocol.v1


def contract_modules():
    names = (found.name for found in pkgutil.iter_modules(inpp.protocol.v1.__path__))
    return [importlib.import_module(f"inpp.protocol.v1.{n}") for n in names if n.endswith("_pb2")]
