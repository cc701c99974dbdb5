"""A verified model with the bytes of its file, and the ways in which a call may name one."""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from inpp.models.bundle.archive import Bundle
from inpp.storage.errors import InputError
from inpp.storage.files import read_bytes
from inpp.tables.options import as_path

if TYPE_CHECKING:
    from inpp.protocol.v1.models_pb2 import Model


class LoadedModel(Protocol):
    """A model that is in memory already, as a `Classifier` is."""

    signed: "SignedModel"


AnyModel: TypeAlias = str | os.PathLike[str] | LoadedModel


@dataclass(frozen=True, eq=False, repr=False)
class SignedModel:
    """A verified model, with its user's `reading` options and own `labels` for the classes.

    One that was fetched has the server's `record` of it.
    """

    bundle: Bundle
    content: bytes
    path: Path | None = None
    reading: Mapping[str, Any] = field(default_factory=dict)
    labels: Sequence[Hashable] = ()
    notes: Sequence[str] = ()
    record: "Model | None" = None

    @classmethod
    def of(cls, model: AnyModel, signer: str | None = None) -> "SignedModel":
        if isinstance(model, str | os.PathLike):
            path = as_path(model)
            content = read_bytes(path, "the model")
            return cls(Bundle.open(content, signer, source=str(path)), content, path)
        signed = getattr(model, "signed", None)
        if not isinstance(signed, cls):
            raise InputError(
                f"The model is of type {type(model).__name__}. Give the path of a model's file, or "
                "what `load_model`, `fetch` or a simulation's `model` gives."
            )
        if signer is not None:
            Bundle.open(signed.content, signer)
        return signed

    def __repr__(self) -> str:
        return f"<{self.bundle.card.model} of {self.bundle.card.study!r}>"
