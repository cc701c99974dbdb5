"""See proto/inpp/v1/federation.proto."""

from collections.abc import Iterator

import grpc

from inpp.parties.computation.federation.relay import Relay
from inpp.parties.computation.server.services.base import Service
from inpp.parties.computation.store.home import ComputeHome
from inpp.protocol.v1 import federation_pb2 as pb
from inpp.protocol.v1.federation_pb2_grpc import FederationServiceServicer


class FederationService(Service, FederationServiceServicer):
    def __init__(self, home: ComputeHome) -> None:
        super().__init__(home)
        self._relay = Relay(home)

    def Follow(
        self, request: pb.FollowRequest, context: grpc.ServicerContext
    ) -> Iterator[pb.Offer]:
        owner = self._caller(context).name

        def look() -> tuple[pb.Offer, float | None]:
            return self._relay.offer_to(owner), self._relay.last_reminder(owner)

        with self._relay.followed_by(owner):
            for offer, _ in self._changes(context, look, seconds=0.3):
                yield offer

    def Reply(self, request: pb.OfferReply, context: grpc.ServicerContext) -> pb.ReplyResponse:
        self._relay.take_reply(self._caller(context).name, request)
        return pb.ReplyResponse()

    def Fleet(
        self, request_iterator: Iterator[pb.FleetRequest], context: grpc.ServicerContext
    ) -> pb.FleetResponse:
        return self._relay.relay(self._caller(context).name, request_iterator)
