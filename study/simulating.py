"""`simulate`: a whole study on the user's own table, on this machine."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from inpp.models.progress import Progress, part_of
from inpp.study.options import (
    EncodingKeywords,
    LabelKeywords,
    ReadingKeywords,
    TrainingKeywords,
    encoding_of,
    reading_of,
    terms_of,
    training_of,
)
from inpp.study.results import Notes, OnNote
from inpp.study.trial.inputs import prepare
from inpp.study.trial.labelling import Labelling
from inpp.study.trial.run import Simulation
from inpp.study.trial.summary import TrialResult
from inpp.tables.reading import InferOptions


class SimulateKeywords(EncodingKeywords, LabelKeywords, TrainingKeywords, ReadingKeywords):
    pass


def simulate(
    data: Sequence[Path],
    *,
    label: str,
    out: Path,
    test: Path | None = None,
    owners: int | None = None,
    owner_column: str | None = None,
    skew: float | None = None,
    schema: Path | None = None,
    drop: Sequence[str] | None = None,
    keep: Sequence[str] | None = None,
    category: Sequence[str] | None = None,
    person_column: str | None = None,
    unlabelled: float = 0.0,
    labellers: int = 0,
    baselines: bool = True,
    overwrite: bool = False,
    progress: Progress | None = None,
    on_note: OnNote | None = None,
    **options: Unpack[SimulateKeywords],
) -> TrialResult:
    """Try a study on your own table, with every party as a process on this machine."""
    encoding, training, notes = encoding_of(options), training_of(options), Notes(on_note)
    reading = reading_of(options).model_copy(update={"person_column": person_column})
    labelling = Labelling(terms_of(options), unlabelled, labellers)
    read = *data, test, schema
    trial = Simulation(out, encoding, training, labelling=labelling, overwrite=overwrite, read=read)
    inputs = prepare(
        data,
        InferOptions(label, encoding.k, drop or (), keep or (), category or (), reading),
        test=test,
        owners=owners,
        owner_column=owner_column,
        schema_file=schema,
        skew=skew,
        seed=training.seed,
    )
    notes.add(*inputs.notes)
    return trial.run(inputs, part_of(progress, "", 0, 1), notes, baselines=baselines)
