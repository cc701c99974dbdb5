"""`simulate`: a whole study on the user's own table, on this machine."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Unpack

import pandas as pd
from pydantic import Field

from inpp.models.progress import Progress, part_of
from inpp.storage.errors import InppError
from inpp.study.arguments import AnyPath, Name, Names, path_or_none, public
from inpp.study.data import Data, coded_in, files_among, source_of, tables_in
from inpp.study.options import (
    EncodingKeywords,
    LabelKeywords,
    ReadingKeywords,
    TrainingKeywords,
    encoding_of,
    guarantee_of,
    reading_of,
    terms_of,
    training_of,
    translations_in,
)
from inpp.study.results import Notes, OnNote
from inpp.study.trial.evidence import Questions
from inpp.study.trial.inputs import prepare
from inpp.study.trial.labels import Labelling
from inpp.study.trial.run import Simulation
from inpp.study.trial.summary import TrialResult
from inpp.tables.reading import InferOptions
from inpp.tables.reading.formats.frames import values_of
from inpp.tables.spelling import as_name


class SimulateKeywords(EncodingKeywords, LabelKeywords, TrainingKeywords, ReadingKeywords):
    pass


@public
def simulate(
    data: "Data | Sequence[Data] | Mapping[str, Data]",
    *,
    label: Name,
    out: AnyPath | None = None,
    test: "Data | None" = None,
    owners: Annotated[int, Field(ge=1)] | None = None,
    owner_column: Name | None = None,
    skew: float | None = None,
    schema: AnyPath | None = None,
    drop: Names | None = None,
    keep: Names | None = None,
    category: Names | None = None,
    person_column: Name | None = None,
    one_row_per_person: bool = False,
    unlabelled: Annotated[float, Field(ge=0, le=1)] = 0.0,
    labellers: Annotated[int, Field(ge=0, le=20)] = 0,
    baselines: bool = True,
    describe: bool = False,
    by_outcome: bool = False,
    validate: bool = False,
    positive: Name | None = None,
    keep_tables: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
    on_note: OnNote | None = None,
    **options: Unpack[SimulateKeywords],
) -> TrialResult:
    """Try a study on your own table, with every party as a process on this machine.

    Given several tables, each is an owner, named by its key or its file. Without `out`, the trial
    runs in a private folder that is then removed. The owners' rows stay on disk only with
    `keep_tables`.
    """
    encoding, training, notes = encoding_of(options), training_of(options), Notes(on_note)
    reading = reading_of(options).model_copy(update={"person_column": person_column})
    labelling = Labelling(terms_of(options), unlabelled, labellers)

    tables, wanted = tables_in(data), [label, owner_column, *(keep or ())]
    sources = [source_of(table, reading, wanted, name) for name, table in tables.items()]
    unseen = None if test is None else source_of(test, reading, wanted, "test")
    frames = [table for table in tables.values() if isinstance(table, pd.DataFrame)]
    category = list(category or ())
    if schema is None:
        category += coded_in(frames, reading, [label, owner_column, *(drop or ())])

    drafting = label, encoding.k, drop or (), keep or (), category, reading

    with _folder(path_or_none(out)) as folder:
        trial = Simulation(
            folder,
            encoding,
            training,
            labelling=labelling,
            overwrite=overwrite,
            read=files_among(*sources, unseen, schema),
            temporary=out is None,
            keeps_rows=keep_tables,
            questions=Questions(describe or validate or by_outcome, validate, by_outcome),
        )
        inputs = prepare(
            sources,
            InferOptions(*drafting, fine=not guarantee_of(encoding, training), seed=training.seed),
            names=list(map(as_name, data)) if isinstance(data, Mapping) else None,
            test=unseen,
            owners=owners,
            owner_column=owner_column,
            schema_file=path_or_none(schema),
            skew=skew,
            seed=training.seed,
            clip=not training.is_regression,
            one_row_per_person=one_row_per_person,
        )
        spellings = reading.own_spellings(inputs.schema.classes)
        inputs = replace(inputs, schema=inputs.schema.with_event(positive, spellings))
        notes.add(*inputs.notes)
        result = trial.run(inputs, part_of(progress, "", 0, 1), notes, baselines=baselines)
    own = next((yours for yours, theirs in reading.column_map.items() if theirs == label), label)
    labels = [value for frame in frames for value in values_of(frame, own)]
    signed = replace(result.signed, reading=translations_in(options), labels=labels)
    return replace(result, signed=signed)


@contextmanager
def _folder(out: Path | None) -> Iterator[Path]:
    if out:
        yield out
        return
    with TemporaryDirectory(prefix="inpp-trial-") as folder:
        try:
            yield Path(folder)
        except InppError as error:
            if folder in str(error):
                error.add_note("That folder is gone. Give out= to keep a trial's logs.")
            raise
