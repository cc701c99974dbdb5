"""`preview`: what would leave for a table, and how risky it is."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from inpp.models.progress import Progress, part_of
from inpp.parties.input.approval.assessment import Assessor, known_columns
from inpp.privacy.drafting import draft_release
from inpp.privacy.ledger.matching import MatchedTable
from inpp.privacy.policy import Policy
from inpp.privacy.randomness import Randomness
from inpp.reports.review import describe_review, write_review
from inpp.reports.risk.page import risk_page
from inpp.study.destinations import check_outputs, kinds
from inpp.study.options import (
    EncodingKeywords,
    LabelKeywords,
    ReadingKeywords,
    encoding_of,
    reading_of,
    terms_of,
)
from inpp.study.results import Notes, OnNote, Result
from inpp.tables import InputError, Schema
from inpp.tables.reading import bind, read_table


class PreviewKeywords(EncodingKeywords, LabelKeywords, ReadingKeywords):
    pass


def preview(
    data: Path,
    *,
    schema: Path,
    out: Path,
    policy: Path | None = None,
    person_column: str | None = None,
    known: Sequence[str] | None = None,
    sweep: bool = False,
    seed: int | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    on_note: OnNote | None = None,
    **options: Unpack[PreviewKeywords],
) -> Result:
    """See what would leave for a table, and how risky it is. Sends nothing."""
    encoding, terms, reading = encoding_of(options), terms_of(options), reading_of(options)
    check_outputs(kinds.review_in(out), overwrite=overwrite, inputs=(data, schema, policy))
    agreed, rules = Schema.load(schema), Policy(**Policy.settings_for(terms))
    if policy:
        if terms.hidden:
            raise InputError("With --policy, the policy says how labels leave. Leave out --labels.")
        rules = Policy.load(policy)
        rules.check(encoding, agreed)
        terms = rules.terms
    columns = known_columns(known, agreed, reading.column_map) if known else None
    if person_column:
        reading = reading.model_copy(update={"person_column": person_column})
        rules = rules.model_copy(update={"never_release": (*rules.never_release, person_column)})
    remarks = []
    if seed is not None and not policy:  # a seed gives the boxes that it always has
        rules = rules.model_copy(update={"holdout_share": 0.0})
        remarks.append("With --seed, rows are held out as `approve` does only if you add --policy.")
    table = read_table(data, [*agreed.names, agreed.label], reading)
    records = bind(table, agreed, reading, keep_unlabelled=rules.keeps_unlabelled)
    safeguards = rules.safeguards(agreed, reading.column_map, table.names)

    matched = MatchedTable.of(records, agreed, cohorts=[], secret=b"", terms=terms)
    draft = draft_release(
        matched,
        agreed,
        encoding,
        safeguards,
        terms=terms,
        holdout_share=rules.holdout_share,
        randomness=Randomness(seed),
    )
    assessor = Assessor(records, agreed, safeguards, terms, seed, columns)
    assessment = assessor.assess(draft, (*records.notes, *remarks))
    assessment = assessment.model_copy(update={"policy": rules})
    notes = Notes(on_note)
    notes.add(*assessment.notes)
    if sweep:
        swept = assessor.sweep(encoding, part_of(progress, "", 0, 1))
        assessment = assessment.model_copy(update={"sweep": swept})
    fields = write_review(out, assessment, risk_page(assessment), draft.release, agreed)
    lines = describe_review(out, assessment, rules.ceilings)
    return Result(fields, [*lines, "Nothing was sent."], notes)
