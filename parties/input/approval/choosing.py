"""Which request a steward means, who need not name it where there is only one."""

from contextlib import suppress

from inpp.home import declines
from inpp.home.owner import OwnerHome
from inpp.parties.input.approval import requests
from inpp.parties.input.approval.requests import Request
from inpp.privacy.ledger.entries import Topic
from inpp.storage.errors import InputError

_SETTINGS = {"describe": "summaries", "validate": "validation"}


def to_decline(home: OwnerHome, topic: Topic | None) -> Request:
    """A release and federated runs can be declined ahead, and a question only once it is asked."""
    if topic == "federated":
        return Request(topic=topic, key=declines.EVERY_RUN, what="federated runs")
    if topic == "release":
        return requests.release_request(home.study)
    asked = [each for each in requests.open_questions(home) if topic in (None, each.topic)]
    if topic and not asked:
        raise InputError(
            f"No request to {topic} waits. To refuse every one, set `{_SETTINGS[topic]} = false` "
            f"in {home.policy_file}."
        )
    if not topic:
        with suppress(InputError):  # what cannot be released does not wait
            asked += filter(None, [requests.release_state(home).request])
    unanswered = [each for each in asked if not declines.standing(home, each.topic, each.key)]
    if not (asked := unanswered or asked):
        raise InputError(
            "No request waits for you. To say no ahead, run `inpp input decline release` or "
            "`inpp input decline federated`, with the reason. To take back what has left, run "
            "`inpp input withdraw`."
        )
    _check_one([each.topic for each in asked], "requests wait")
    return asked[0]


def to_take_back(home: OwnerHome, topic: Topic | None) -> Topic:
    if not (declined := [e.topic for e in requests.declined(home) if topic in (None, e.topic)]):
        raise InputError("There is no such no to take back. `inpp input status` lists them.")
    _check_one(declined, "requests are declined")
    return declined[0]


def _check_one(topics: list[Topic], state: str) -> None:
    if len(topics) > 1:
        raise InputError(
            f"Several {state}: {', '.join(topics)}. Name one, as in `inpp input decline "
            f"{topics[0]}`."
        )
