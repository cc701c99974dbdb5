"""`inpp preview`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inpp.cli.options import (
    Json,
    Overwrite,
    PersonColumn,
    Seed,
    with_encoding,
    with_reading,
    with_terms,
)
from inpp.cli.output import progress_bar, report, warn

if TYPE_CHECKING:
    from inpp.privacy.label_sets import LabelTerms
    from inpp.tables import Encoding
    from inpp.tables.reading import ReadOptions


@with_reading
@with_terms
@with_encoding
def preview(
    file: Path,
    schema_file: Annotated[Path, typer.Option("--schema", help="The study's schema.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the files.")],
    encoding: "Encoding",
    terms: "LabelTerms",
    reading: "ReadOptions",
    policy_file: Annotated[
        Path | None, typer.Option("--policy", help="Apply an owner's policy.toml.")
    ] = None,
    person_column: PersonColumn = None,
    known: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="A column that the attacker knows. [default: all]"),
    ] = None,
    sweep: Annotated[
        bool, typer.Option("--sweep", help="Also plot accuracy against risk over k. Takes minutes.")
    ] = False,
    seed: Seed = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """See what would leave for a table, and how risky it is. Sends nothing."""
    from inpp.cli.destinations import check_outputs, kinds
    from inpp.parties.input.approval.assessment import Assessor, known_columns
    from inpp.privacy.drafting import draft_release
    from inpp.privacy.ledger.matching import MatchedTable
    from inpp.privacy.policy import Policy
    from inpp.privacy.randomness import Randomness
    from inpp.reports.review import describe_review, write_review
    from inpp.reports.risk.page import risk_page
    from inpp.tables import InputError, Schema
    from inpp.tables.reading import bind, read_table

    inputs = file, schema_file, policy_file
    check_outputs(kinds.review_in(out), overwrite=overwrite, inputs=inputs)
    schema, policy = Schema.load(schema_file), Policy(**Policy.settings_for(terms))
    if policy_file:
        if terms.hidden:
            raise InputError("With --policy, the policy says how labels leave. Leave out --labels.")
        policy = Policy.load(policy_file)
        policy.check(encoding, schema)
        terms = policy.terms
    columns = known_columns(known, schema, reading.column_map) if known else None
    if person_column:
        reading = reading.model_copy(update={"person_column": person_column})
        policy = policy.model_copy(update={"never_release": (*policy.never_release, person_column)})
    notes = []
    if seed is not None and not policy_file:  # a seed gives the boxes that it always has
        policy = policy.model_copy(update={"holdout_share": 0.0})
        notes.append("With --seed, rows are held out as `approve` does only if you add --policy.")
    table = read_table(file, [*schema.names, schema.label], reading)
    records = bind(table, schema, reading, keep_unlabelled=policy.keeps_unlabelled)
    safeguards = policy.safeguards(schema, reading.column_map, table.names)

    matched = MatchedTable.of(records, schema, cohorts=[], secret=b"", terms=terms)
    draft = draft_release(
        matched,
        schema,
        encoding,
        safeguards,
        terms=terms,
        holdout_share=policy.holdout_share,
        randomness=Randomness(seed),
    )
    assessor = Assessor(records, schema, safeguards, terms, seed, columns)
    assessment = assessor.assess(draft, (*records.notes, *notes))
    assessment = assessment.model_copy(update={"policy": policy})
    warn(*assessment.notes)
    if sweep:
        with progress_bar() as progress:
            assessment = assessment.model_copy(update={"sweep": assessor.sweep(encoding, progress)})
    fields = write_review(out, assessment, risk_page(assessment), draft.release, schema)
    lines = describe_review(out, assessment, policy.ceilings)
    report(as_json, fields, *lines, "Nothing was sent.")
