"""`simulate`: a whole study on the user's own table, on this machine."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from inpp.storage.errors import InppError
from inpp.study.arguments import path_or_none, takes
from inpp.study.data import coded_in, files_among, source_of, tables_in
from inpp.study.options.local import Simulate
from inpp.study.results import Notes
from inpp.study.trial.inputs import prepare
from inpp.study.trial.plans import following_plan
from inpp.study.trial.run import Simulation
from inpp.study.trial.summary import TrialResult
from inpp.tables.reading import InferOptions
from inpp.tables.reading.formats.frames import values_of
from inpp.tables.spelling import as_name


@takes(Simulate)
def simulate(options: Simulate) -> TrialResult:
    """Try a study on your own table, with every party as a process on this machine.

    Given several tables, each is an owner, named by its key or its file. Without `out`, it runs in
    a private folder that is then removed. The owners' rows stay on disk only with `keep_tables`.
    """
    if options.plan is not None:
        options = following_plan(options)
    reading, label, notes = options.reading(), options.label, Notes(options.on_note)

    tables = tables_in(options.data)
    axis = options.axis()
    wanted = [label, *axis.columns, options.owner_column, *options.keep, *options.outcome]
    sources = [source_of(table, reading, wanted, name) for name, table in tables.items()]
    unseen = None if options.test is None else source_of(options.test, reading, wanted, "test")
    frames = [table for table in tables.values() if isinstance(table, pd.DataFrame)]
    category = list(options.category)
    if options.schema_file is None:
        category += coded_in(frames, reading, [label, options.owner_column, *options.drop])
    drafting = label, options.asked.k, options.drop, options.keep, category, reading

    with _folder(path_or_none(options.out)) as folder:
        trial = Simulation(folder, options, files_among(*sources, unseen, options.schema_file))
        inputs = prepare(
            sources,
            InferOptions(
                *drafting,
                fine=not options.guarantee,
                seed=options.seed,
                outcomes=options.outcome,
                axis=axis,
            ),
            names=list(map(as_name, options.data)) if isinstance(options.data, Mapping) else None,
            test=unseen,
            owners=options.owners,
            owner_column=options.owner_column,
            schema_file=path_or_none(options.schema_file),
            skew=options.skew,
            seed=options.seed,
            clip=not options.training.is_regression,
            one_row_per_person=options.one_row_per_person,
        )
        spellings = reading.own_spellings(inputs.schema.label_column.categories)
        inputs = replace(inputs, schema=inputs.schema.with_event(options.positive, spellings))
        notes.add(*inputs.notes)
        result = trial.run(inputs, notes)
    own = next((yours for yours, theirs in reading.column_map.items() if theirs == label), label)
    labels = [value for frame in frames for value in values_of(frame, own)]
    signed = replace(result.signed, reading=options.translations(), labels=labels)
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
                error.add_note("That folder is gone. Give out= to keep the logs.")
            raise
