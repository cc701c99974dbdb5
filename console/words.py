"""The console's words for what the commands name by a code."""

from datetime import datetime
from typing import Any

TOPICS = {
    "plan": "A study plan",
    "release": "Data to train a model",
    "analysis": "A further analysis",
    "describe": "A summary of your table",
    "validate": "A test of a model on your patients",
    "scores": "A model's score on your patients",
    "federated": "Training together with other sites",
    "schema": "A change to the study's variables",
    "newcomers": "Counting further patients",
    "return": "Taking part again",
}
SENT = {
    "tallies": "Noisy counts, to train a model",
    "release": "Ranges, to train a model",
    "summary": "A summary of the table",
    "validation": "A test of a model",
    "erasure": "Notice of an erasure",
    "withdrawal": "Your withdrawal",
}
CHANGED = {
    "changed": "Nothing was done, because the request, the table or the policy changed while you "
    "were reading. This is how things stand now, so please read it again.",
    "none-waits": "That request no longer waits. It was answered, or the study took it back.",
}

_DEEDS = {
    "plan": "approved a plan",
    "tallies": "approved noisy counts",
    "release": "approved ranges",
    "answer": "approved an answer",
    "score": "approved a score",
    "consent": "gave consent",
    "erasure": "erased patients",
    "withdrawal": "withdrew from the study",
    "return": "took part again",
    "key": "shared the labellers' key",
    "fresh-start": "started the ledger afresh",
}
_PAGES = {
    "inpp input erase": ("/patients", "Patients"),
    "--recount": ("/patients", "Patients"),
    "inpp input withdraw": ("/studies", "Studies"),
    "inpp input serve": ("/setup", "Set-up"),
    "does not fit": ("/setup", "Set-up"),
    "policy": ("/policy", "Policy"),
    "record_epsilon": ("/policy", "Policy"),
}


def deed(entry: Any) -> str:
    """Say what the person who decided a ledger's entry did."""
    if entry.KIND == "decline":
        return "declined a request" if entry.reason else "took back a refusal"
    if entry.KIND == "consent" and entry.terms == "policy":
        return "changed the policy"
    return _DEEDS.get(entry.KIND, "decided")


def when(time: str) -> str:
    """Write a ledger's time for people.

    >>> when("2027-03-05T09:30:00Z")
    '5 March 2027, 09:30 UTC'
    """
    moment = datetime.fromisoformat(time)
    return f"{moment.day} {moment:%B %Y, %H:%M} UTC"


def pages_for(message: str) -> list[tuple[str, str]]:
    """Give the path and title of each page that does what a message asks of a terminal."""
    return [*dict.fromkeys(page for words, page in _PAGES.items() if words in message)]
