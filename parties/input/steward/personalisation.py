"""Tuning the joint model on the owner's raw rows. Nothing leaves."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from inpp.home.misfits import leaving_misfits
from inpp.home.owner import OwnerHome
from inpp.models.bundle.archive import Bundle
from inpp.models.ensemble import Ensemble
from inpp.models.evaluation.joining import Judge
from inpp.models.evaluation.scores import Scores
from inpp.models.progress import Progress, part_of
from inpp.protocol.channel import connect
from inpp.protocol.client import download_bundle
from inpp.storage.errors import InputError
from inpp.storage.values import timestamp
from inpp.tables import Records
from inpp.tables.reading import bind, read_table
from inpp.tables.records import require_fit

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
    from inpp.models.mviiie import local  # recalibrating does without these, and so without torch
    from inpp.models.nn.devices import resolve_device

    resolve_device(device)
    joint = fetch_model(home, model)
    schema, records = joint.schema, rows_for(home, joint)
    matched, _ = home.read_matched(home.study.schema, home.policy, home.cohorts())
    held_out = matched.records[matched.is_held_out].row_numbers
    assert held_out is not None, "they were read from a file"
    assert records.row_numbers is not None
    is_held_out = np.isin(records.row_numbers, held_out)
    unseen = rows_for(home, joint, test) if test else records[is_held_out]
    if not len(unseen):
        raise InputError(
            "This owner holds no rows out to compare on. Give some with --test FILE, or use "
            "--recalibrate."
        )
    own = records[~is_held_out]
    if not len(own):
        raise InputError("Personalising needs rows with exact labels, and this table has none.")
    options = joint.card.training.options() | {"device": device, "random_state": seed}
    alone = local.predict_from_rows(
        own, unseen, schema, part_of(progress, "Alone", 0, 0.6), **options
    )
    tuned = local.personalise(joint, own, part_of(progress, "Personalised", 0.6, 1), **options)
    predictions = {
        "alone": alone,
        "joint": joint.predict_proba(unseen.boxes),
        "personalised": tuned.predict_proba(unseen.boxes),
    }
    judge = Judge.of(joint, unseen)
    return Personalised(
        as_own(home, joint, tuned),
        {name: judge.scores(answers) for name, answers in predictions.items()},
        unseen.notes if test else (),
    )


def fetch_model(home: OwnerHome, model: str) -> Bundle:
    with connect(home.membership) as channel:
        return Bundle.open(download_bundle(channel, model)[1], home.membership.signer)


def rows_for(home: OwnerHome, joint: Bundle, file: Path | None = None) -> Records:
    """Read the labelled rows in a model's scope, of a `file` or else of the owner's table."""
    scope, reading = joint.card.training.scope, home.source.reading
    study, own = home.study.schema.with_outcomes(), joint.schema
    own.refuse_axis(
        "Personalising or recalibrating", "`inpp evaluate` shows how the model does on your table."
    )
    chosen_by = [study.column(name) for name in scope.where if name not in own.names]
    layout = own.model_copy(update={"columns": (*own.columns, *chosen_by)})
    table = read_table(file, study, reading) if file else home.read_table(study)
    records = bind(table, layout, reading, to_release=False)
    misfits = leaving_misfits(records, layout, (), home.policy)
    require_fit({table.source: [each for each in misfits if not each.is_lacking]})
    return scope.apply(records, layout, own).labelled()


def as_own(home: OwnerHome, joint: Bundle, model: Ensemble) -> Bundle:
    """Give a changed model the joint one's card, marked as this owner's."""
    changes = {"personalised_by": home.membership.name, "created": timestamp()}
    return Bundle(model, joint.card.model_copy(update=changes))
