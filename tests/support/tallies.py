"""Owners of tallies, each turn of whose daemon is taken in the test's own process."""

import io
import json

import numpy as np

from inpp.parties.computation.intake.headers import release_layout
from inpp.parties.input.daemon.releaser import Releaser
from inpp.parties.input.daemon.room import RoomWait
from inpp.protocol.channel import connect
from inpp.protocol.client import ask_study
from inpp.protocol.messages import Study, read_encoding
from inpp.protocol.v1.releases_pb2 import UploadRequest
from inpp.tables.tallies import STEPS, Tallies, TallyLayout
from tests.support.processes import invoke


def settle(home, seed=None):
    """What the daemon does when it hears from the study."""
    with connect(home.membership) as channel:
        releaser = Releaser(home, channel, seed, RoomWait(home.folder))
        releaser.hear(ask_study(channel))
        releaser.settle()


def steward(home, *words):
    return json.loads(invoke("input", *words, "--home", home.folder, "--json").stdout)


def uploaded(study):
    """Every upload of tallies that arrived whole, from the bytes on the wire."""
    files = []
    for part in map(UploadRequest.FromString, study.wiretap.of("Upload")):
        if part.HasField("header"):
            asked = Study("", study.schema, read_encoding(part.header.encoding))
            layout = release_layout(part.header, asked)
            files.append([layout.preamble(), len(layout.preamble()) + layout.size])
        else:
            files[-1][0] += part.chunk.data
    return [Tallies.read(io.BytesIO(content)) for content, size in files if len(content) == size]


def people_in(tallies, schema):
    """For each draw: the people whom its first column counts."""
    layout = TallyLayout(schema)
    counts = tallies.counts.reshape(-1, *layout.shape)[:, : layout.starts[1]]
    return np.round(counts.sum(axis=(1, 2)) / STEPS).tolist()
