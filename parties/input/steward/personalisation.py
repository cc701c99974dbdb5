"""Tuning the joint model on the owner's raw rows. Nothing leaves."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inpp.home.owner import OwnerHome
from inpp.models.bundle.archive import Bundle
from inpp.models.evaluation.joining import Judge
from inpp.models.evaluation.scores import Scores
from inpp.models.mviiie import local
from inpp.models.nn.devices import resolve_device
from inpp.models.progress import Progress, part_of
from inpp.protocol.channel import connect
from inpp.protocol.client import download_bundle
from inpp.storage.errors import InputError
from inpp.storage.values import timestamp
from inpp.tables.reading import read_records

_SLIGHT = 5e-4  # too little to show in a printed figure


@dataclass(frozen=True, eq=False)
class Personalised:
    """A tuned model, with `scores` of it, the `joint` one and one trained `alone`."""

    bundle: Bundle
    scores: dict[str, Scores]
    notes: tuple[str, ...]

    @property
    def worse_by(self) -> tuple[str, ...]:
        """The figures in which the personalised model is behind the joint one."""
        ours, theirs = self.scores["personalised"], self.scores["joint"]
        return tuple(
            name
            for name in ("auroc", "accuracy")
            if (getattr(ours, name).value or 0) < (getattr(theirs, name).value or 0) - _SLIGHT
        )

    @property
    def summary(self) -> dict[str, Any]:
        joint, shown = self.scores["joint"], {"accuracy", "auroc", "calibration_slope"}
        return {
            **{f"{name}_accuracy": each.accuracy.value for name, each in self.scores.items()},
            "guessing_accuracy": joint.guessing_accuracy,
            "scores": {name: each.model_dump(include=shown) for name, each in self.scores.items()},
            "worse_than_joint": bool(self.worse_by),
            "test_rows": joint.rows,
            "test_people": joint.people,
        }


def personalise(
    home: OwnerHome,
    model: str = "",
    *,
    test: Path | None = None,
    device: str = "auto",
    seed: int | None = None,
    progress: Progress | None = None,
) -> Personalised:
    """Tune the model, and judge all three on the held-out rows or `test`, which none saw."""
    resolve_device(device)
    with connect(home.membership) as channel:
        joint = Bundle.open(download_bundle(channel, model)[1], home.membership.signer)
    schema, cohorts = joint.schema, home.cohorts()
    study = home.study.schema if joint.card.training.leave_out else schema
    matched, _ = home.read_matched(study, home.policy, cohorts)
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
    judge = Judge.of(joint, unseen)
    return Personalised(
        Bundle(tuned, joint.card.model_copy(update=changes)),
        {name: judge.scores(answers) for name, answers in predictions.items()},
        unseen.notes if test else (),
    )
