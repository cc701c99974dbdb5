"""Fetching models, and predicting locally or remotely."""

import hashlib
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import grpc
import numpy as np

from inpp.models.bundle.archive import Bundle
from inpp.privacy.encoders import encode_windows
from inpp.privacy.randomness import Randomness
from inpp.protocol.arrays import describe, open_stream, receive_arrays, to_chunks
from inpp.protocol.channel import connect
from inpp.protocol.client import download_bundle, get_study, list_models
from inpp.protocol.identity import Membership
from inpp.protocol.messages import ANSWER_TYPES
from inpp.protocol.v1.models_pb2 import Model, PredictRequest, QueryHeader
from inpp.protocol.v1.models_pb2_grpc import ModelServiceStub
from inpp.storage.errors import InppError
from inpp.storage.files import write_atomically
from inpp.tables import Boxes, Schema

_QUERY_BYTES = 16_000_000  # with its answer; half of a server's usual limit


@dataclass(frozen=True, eq=False)
class Fetched:
    """A verified bundle, its bytes, and the computation party's present record of it."""

    bundle: Bundle
    content: bytes
    record: Model


class ResultsParty:
    def __init__(self, home: Path, membership: Membership) -> None:
        self._home = home
        self._membership = membership

    def models(self) -> list[Model]:
        with connect(self._membership) as channel:
            return list_models(channel)

    def record(self, model: str = "") -> Model:
        """Find a model's record. It is bare if there is none: asking then says why."""
        usable = [each for each in self.models() if not each.deleted and _is_meant(each, model)]
        return usable[-1] if usable else Model(id=model)

    def schema(self) -> Schema:
        with connect(self._membership) as channel:
            return get_study(channel).schema

    def fetch(self, model: str = "") -> Fetched:
        """Download a model, or the study's, and verify it with the key pinned on joining."""
        with connect(self._membership) as channel:
            record, content = download_bundle(channel, model)
        bundle = Bundle.open(content, self._membership.signer)
        if bundle.card.model != record.id or (model and not _is_meant(record, model)):
            raise InppError("The computation party sent another model than was asked for.")
        return Fetched(bundle, content, record)

    def predict_remotely(self, boxes: Boxes, schema: Schema, model: str = "") -> np.ndarray:
        """Send only `window` ranges. Probabilities come in the order of the schema's classes."""
        windows = encode_windows(boxes, schema, self._offsets(), shared_offsets=True)
        step = max(_QUERY_BYTES // (16 * schema.features + 8 * len(schema.classes)), 1)
        with connect(self._membership) as channel:
            answers = [np.empty((0, len(schema.classes)))]
            for start in range(0, len(windows), step):
                # The first answer names the model, so that a newer one cannot answer the rest.
                model, answer = _ask(channel, windows[start : start + step], schema, model)
                answers.append(answer)
        return np.concatenate(answers)

    def _offsets(self) -> Randomness:
        """Give this home's fixed offsets. With fresh ones, queries could be intersected."""
        secret = self._home / "window.key"
        if not secret.exists():  # from the party's own key, so that a lost file comes back the same
            made = hashlib.blake2b(self._membership.key.encode(), digest_size=32, person=b"windows")
            write_atomically(secret, made.digest(), private=True, keep_existing=True)
        return Randomness(secret.read_bytes())


def _is_meant(record: Model, model: str) -> bool:
    return model in (record.id, record.name) if model else record.is_default


def _ask(channel: grpc.Channel, boxes: Boxes, schema: Schema, model: str) -> tuple[str, np.ndarray]:
    query = {"lo": boxes.lo, "hi": boxes.hi}
    first = QueryHeader(model=model, schema_hash=schema.hash, arrays=describe(query))
    rest = (PredictRequest(chunk=chunk) for chunk in to_chunks(query.values()))
    replies = ModelServiceStub(channel).Predict(chain([PredictRequest(header=first)], rest))
    header, chunks = open_stream(replies)
    probabilities = receive_arrays(header.arrays, chunks, ANSWER_TYPES)["probabilities"]
    if probabilities.shape != (len(boxes), len(schema.classes)):
        raise InppError("The computation party's answer does not fit the query.")
    return header.model, probabilities
