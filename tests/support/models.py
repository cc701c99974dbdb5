"""Small trained models."""

from functools import cache

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import Card, Contribution, Training
from inpp.models.mviiie.joint import train_jointly
from inpp.parties.computation.jobs import queue
from inpp.parties.computation.jobs.orders import Outcome
from inpp.parties.computation.store.catalogue import model_id
from inpp.storage.files import write_atomically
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
    settings = {"network": {"steps": 100}, "forest": {"trees": 15}}.get(learner)
    releases = [release_of(clinic_records(300, seed)) for seed in (1, 2)]
    stages = train_jointly(releases, clinic_schema(), settings=settings, **training.options())
    return bundle_of(*list(stages)[-1], training=training)


def publish(study, learner, owners=()):
    """Give a study a finished job without the cost of a worker."""
    home, bundle = study.home, clinic_bundle(learner)
    study.close()  # or its runner would take the job
    with home.database.transaction() as connection:
        job = connection.execute(
            "INSERT INTO jobs (training, submitted) VALUES (?, '')",
            (bundle.card.training.model_dump_json(),),
        ).lastrowid
        folder = study.folder / f"job{job}"
        for stage in (1, 2):
            card = bundle.card.model_copy(update={"model": model_id(job, stage)})
            content = Bundle(bundle.model, card).seal(home.signing_key)
            write_atomically(folder / f"{stage}.inpp", content, private=True)
        for owner in owners:
            connection.execute("INSERT INTO contributions (job, owner) VALUES (?, ?)", (job, owner))
    queue.finish(home, job, folder, Outcome(contains_boxes=bundle.contains_boxes))
    study.restart()
    return model_id(job, 2)
