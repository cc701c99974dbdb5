"""A real server inside the test's process, so that a test can see what it receives."""

import io
import sqlite3
from contextlib import ExitStack, closing

import grpc
import tomlkit

from inpp.home.owner import OwnerHome
from inpp.models.bundle.card import Training
from inpp.parties.computation.intake.headers import release_layout
from inpp.parties.computation.operator_client import OperatorClient
from inpp.parties.computation.server.listener import serving
from inpp.parties.computation.store import members
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.computation.store.limits import Limits
from inpp.protocol.channel import connect
from inpp.protocol.identity import Role
from inpp.protocol.joining import join
from inpp.protocol.messages import Study, read_encoding, upload_messages
from inpp.protocol.v1.arrays_pb2 import Transfer
from inpp.protocol.v1.releases_pb2 import UploadRequest
from inpp.protocol.v1.releases_pb2_grpc import ReleaseServiceStub
from inpp.tables import Encoding, Release
from inpp.tables.reading import ReadOptions
from tests.support.processes import eventually
from tests.support.tables import clinic_schema, save

ALLOWS_GROUPS = {
    "record_epsilon": "none",
    "presets": ["balanced", "strict", "private"],
    "refuse_svm": False,
}


def messages_of(release, schema, offset=0):
    transfer = Transfer(digest=release.digest(), offset=offset)
    return list(upload_messages(io.BytesIO(release.to_bytes()), transfer, schema))


def releases_in(wiretap, schema):
    """Every release that was uploaded, from the bytes on the wire."""
    files = []
    for part in map(UploadRequest.FromString, wiretap.of("Upload")):
        if part.HasField("header"):
            asked = Study("", schema, read_encoding(part.header.encoding))
            files.append(release_layout(part.header, asked).preamble())
        else:
            files[-1] += part.chunk.data
    return list(map(Release.from_bytes, files))


class Wiretap(grpc.ServerInterceptor):
    """Keeps the bytes of every request, before they are parsed."""

    def __init__(self):
        self.received = []

    def intercept_service(self, continuation, details):
        handler = continuation(details)

        def parse(content):
            self.received.append((details.method, content))
            return handler.request_deserializer(content)

        return handler and handler._replace(request_deserializer=parse)

    def of(self, method):
        return [content for name, content in self.received if name.endswith(method)]


class LocalStudy(ExitStack):
    def __init__(self, folder, schema=None, encoding=None, name="test", **limits):
        super().__init__()
        encoding = encoding or Encoding.of("balanced")
        self.schema = schema or clinic_schema(fine=not encoding.mechanism.needs_stable_schema)
        self.folder, self.wiretap = folder, Wiretap()
        planned = Study(name, self.schema, encoding)
        self.home = ComputeHome.create(folder / "compute", planned, listen="127.0.0.1:0")
        self.home.settings = self.home.settings.model_copy(update={"limits": Limits(**limits)})
        self.operator = OperatorClient(self.home.operator())

    def __enter__(self):
        self.enter_context(serving(self.home, interceptors=[self.wiretap]))
        return self

    def restart(self):
        self.close()
        self.__enter__()

    def move_to(self, folder):
        self.close()
        self.home = ComputeHome(folder)
        self.__enter__()

    def join(self, name, role=Role.INPUT):
        return join(members.invite(self.home, name, role), self.folder / name)

    def owner(self, name, frame, reading=None, **policy):
        """An owner's home, ready for `inpp input serve`. It allows groups, and has no cap."""
        return self.new_owner(name, frame, reading, **ALLOWS_GROUPS | policy)

    def new_owner(self, name, frame, reading=None, **policy):
        """The same with a new home's policy."""
        self.join(name)
        home, reading = OwnerHome(self.folder / name), reading or ReadOptions()
        set_policy(home, **policy)
        table = save(frame, self.folder / f"{name}.csv")
        home.use_table(table, reading, one_row_per_person=not reading.person_column)
        home.set_study(self.home.study)
        return home

    def send(self, membership, messages):
        with connect(membership) as channel:
            return ReleaseServiceStub(channel).Upload(iter(messages))

    def upload(self, membership, release):
        return self.send(membership, messages_of(release, self.schema))

    def train(self, **options):
        job = self.operator.submit(Training(**{"search": "none", "seed": 0} | options))
        return self.operator.follow(job, lambda stage, share: None)

    def party(self, name):
        return next(party for party in self.operator.status().parties if party.name == name)

    def await_state(self, name, state):
        eventually(lambda: self.party(name).state == state)
        return self.party(name)

    def stored(self):
        """All that the computation party keeps, but for its audit log and partial uploads."""
        with closing(sqlite3.connect(self.home.folder / "state.db")) as connection:
            rows = [row for row in connection.iterdump() if "audit" not in row]
        files = (
            p
            for p in self.home.folder.rglob("*")
            if p.is_file() and "state.db" not in p.name and p.suffix not in (".lock", ".head")
        )
        return rows, {p: p.read_bytes() for p in files if p.parent != self.home.incoming}


def set_policy(home, **settings):
    policy = tomlkit.parse(home.policy_file.read_text())
    policy.update(settings)
    home.policy_file.write_text(tomlkit.dumps(policy))
