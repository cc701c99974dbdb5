"""A verified model with the bytes of its file, and the ways in which a call may name one."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeAlias

from inpp.models.bundle.archive import Bundle
from inpp.storage.errors import InputError
from inpp.storage.files import read_bytes
from inpp.study.arguments import as_path
from inpp.study.options import ReadingKeywords, chosen


class LoadedModel(Protocol):
    """A model that is in memory already, as a `Classifier` is."""

    signed: "SignedModel"


AnyModel: TypeAlias = str | os.PathLike[str] | LoadedModel


@dataclass(frozen=True, eq=False, repr=False)
class SignedModel:
    """`reading` is how its user's tables are read, and `labels` are that user's own."""

    bundle: Bundle
    content: bytes
    path: Path | None = None
    reading: ReadingKeywords = field(default_factory=ReadingKeywords)
    labels: Sequence[Hashable] = ()
    notes: Sequence[str] = ()

    @classmethod
    def of(cls, model: AnyModel, signer: str | None = None) -> "SignedModel":
        if isinstance(model, str | os.PathLike):
            content = read_bytes(path := as_path(model), "the model")
            return cls(Bundle.open(content, signer, source=str(path)), content, path)
        if not isinstance(signed := getattr(model, "signed", None), cls):
            raise InputError(
                f"The model is of type {type(model).__name__}. Give the path of a model's file, or "
                "what `load_model`, `fetch` or a trial's `model` gives."
            )
        if signer is not None:
            Bundle.open(signed.content, signer)
        return signed

    def __repr__(self) -> str:
        return f"<{self.bundle.card.model} of {self.bundle.card.study!r}>"

    def reading_with(self, given: ReadingKeywords) -> ReadingKeywords:
        return self.reading | chosen(given)
