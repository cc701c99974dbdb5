"""Tuning the joint model on the owner's raw rows. Nothing leaves."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from inpp.models import Bundle
from inpp.parties.input.home import OwnerHome
from inpp.protocol.channel import connect
from inpp.protocol.client import download_bundle
from inpp.protocol.messages import timestamp
from inpp.tables import InputError, Records
from inpp.tables.reading import read_records


@dataclass(frozen=True, eq=False)
class Personalised:
    """`accuracies` of the models `alone`, `joint` and `personalised`, on `test_rows` rows."""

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
    progress: "Progress | None" = None,
) -> Personalised:
    """All three models are judged on the held-out rows, or on `test`, which none has seen."""
    from inpp.models.devices import resolve_device
    from inpp.models.local import adapt, train_on_rows

    resolve_device(device)
    with connect(home.membership) as channel:
        joint = Bundle.open(download_bundle(channel, model)[1], home.membership.signer)
    schema, cohorts = joint.schema, home.cohorts()
    for cohort in cohorts:
        cohort.check_request(schema, cohort.encoding)
    roll, _ = home.read_roll(schema, home.policy, cohorts)
    records, held_out = roll.in_terms_of(schema), roll.is_held_out
    unseen = read_records(test, schema, home.source.reading) if test else records[held_out]
    if not len(unseen):
        raise InputError("This owner holds no rows out to compare on. Give some with --test FILE.")

    report = progress or (lambda stage, share: None)
    own = records[~held_out]
    alone = train_on_rows(
        own,
        joint,
        device=device,
        random_state=seed,
        progress=lambda stage, share: report(f"alone: {stage}", share / 2),
    )
    tuned = adapt(
        joint,
        own,
        alone,
        device=device,
        random_state=seed,
        progress=lambda stage, share: report(f"personalised: {stage}", (1 + share) / 2),
    )
    card = joint.card.model_copy(update={"personalised_by": home.membership.name, "created": timestamp()})
    bundle = Bundle(tuned, card)
    predictions = {
        "alone": alone.predict_proba(unseen.boxes) if alone else None,
        "joint": joint.predict_proba(unseen.boxes),
        "personalised": bundle.predict_proba(unseen.boxes),
    }
    return Personalised(bundle, {n: _accuracy(p, own, unseen) for n, p in predictions.items()}, len(unseen))


def _accuracy(probabilities: np.ndarray | None, own: Records, unseen: Records) -> float:
    """An owner with one class can only ever answer that class."""
    predicted = own.labels.codes[0] if probabilities is None else probabilities.argmax(axis=1)
    return float(np.mean(predicted == unseen.labels.codes))
