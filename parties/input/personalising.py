"""Tuning the joint model on the owner's raw rows. Nothing leaves."""

from dataclasses import dataclass
from pathlib import Path

from inpp.models import Bundle
from inpp.models.evaluation import accuracy
from inpp.models.mviiie import local
from inpp.models.nn.devices import resolve_device
from inpp.models.progress import Progress, part_of
from inpp.parties.input.home import OwnerHome
from inpp.protocol.channel import connect
from inpp.protocol.client import download_bundle
from inpp.storage.values import timestamp
from inpp.tables import InputError
from inpp.tables.reading import read_records


@dataclass(frozen=True, eq=False)
class Personalised:
    """`accuracies` are of the models `alone`, `joint` and `personalised`, on `test_rows` rows."""

    bundle: Bundle
    accuracies: dict[str, float]
    test_rows: int


def personalise(
    home: OwnerHome,
    model: str = "",
    *,
    test: Path | None = None,
    device: str = "auto",
    seed: int | None = None,
    progress: Progress | None = None,
) -> Personalised:
    """All three models are judged on the held-out rows, or on `test`, which none has seen."""
    resolve_device(device)
    with connect(home.membership) as channel:
        joint = Bundle.open(download_bundle(channel, model)[1], home.membership.signer)
    schema, cohorts = joint.schema, home.cohorts()
    matched, _ = home.read_matched(schema, home.policy, cohorts)
    records, held_out = matched.in_terms_of(schema), matched.is_held_out
    unseen = read_records(test, schema, home.source.reading) if test else records[held_out]
    if not len(unseen := unseen.labelled()):
        raise InputError("This owner holds no rows out to compare on. Give some with --test FILE.")

    if not len(own := records[~held_out].labelled()):
        raise InputError("Personalising needs rows with exact labels, and this table has none.")
    options = joint.card.training.options() | {"device": device, "random_state": seed}
    alone = local.predict_from_rows(
        own, unseen, schema, part_of(progress, "Alone", 0, 0.6), **options
    )
    tuned = local.personalise(joint, own, part_of(progress, "Personalised", 0.6, 1), **options)
    changes = {"personalised_by": home.membership.name, "created": timestamp()}
    predictions = {
        "alone": alone,
        "joint": joint.predict_proba(unseen.boxes),
        "personalised": tuned.predict_proba(unseen.boxes),
    }
    return Personalised(
        Bundle(tuned, joint.card.model_copy(update=changes)),
        {name: accuracy(unseen.labels.codes, answers) for name, answers in predictions.items()},
        len(unseen),
    )
