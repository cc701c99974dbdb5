"""Small trained models."""

from functools import cache

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from inpp.models import Bundle
from inpp.models.card import Card, Contribution, Training
from inpp.models.joint import train_jointly
from tests.support.tables import clinic_records, clinic_schema, release_of

KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))
SIGNER = KEY.public_key().public_bytes_raw().hex()


def bundle_of(model, report, owner="north", training=None):
    contribution = Contribution(
        owner=owner,
        encoding={"preset": "balanced", "k": 5, "q": 0.5},
        digest="0" * 64,
        en_boxes=1,
        in_boxes=1,
        min_group=5,
    )
    card = Card(
        model="job1-model2",
        study="test",
        stage=2,
        created="2026-01-01T00:00:00Z",
        training=training or Training(),
        contributions=(contribution,),
        fit=report,
    )
    return Bundle(model, card)


@cache
def clinic_bundle(learner="network"):
    training = Training(learner=learner, search="none", device="cpu", seed=0)
    settings = {"steps": 100} if learner == "network" else None
    releases = [release_of(clinic_records(300, seed)) for seed in (1, 2)]
    stages = train_jointly(releases, clinic_schema(), settings=settings, **training.options())
    return bundle_of(*list(stages)[-1], training=training)
