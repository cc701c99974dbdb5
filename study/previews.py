"""`preview`: what would be sent for a table, and how risky it is."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inpp.disclosures.boxes.owner.assessment import Assessor, known_columns
from inpp.disclosures.boxes.wording.document import review_document
from inpp.disclosures.boxes.wording.review import describe_files, review_fields, review_files
from inpp.models.progress import part_of
from inpp.privacy.drafting import draft_release
from inpp.privacy.ledger.matches import MatchedTable
from inpp.privacy.noise.cost import rho_of
from inpp.privacy.policy import Policy
from inpp.privacy.randomness import Randomness
from inpp.rendering.html import page_of
from inpp.rendering.text import lines_of
from inpp.storage.errors import InputError
from inpp.storage.files import write_atomically
from inpp.study.arguments import path_or_none, takes
from inpp.study.data import files_among, source_of
from inpp.study.destinations import check_outputs, kinds
from inpp.study.options.local import Preview
from inpp.study.results import Notes, Result
from inpp.study.tally_preview import preview_tallies
from inpp.tables import Schema
from inpp.tables.guarantee import GROUPS, cautions
from inpp.tables.reading import bind, read_table
from inpp.tables.reading.whose.repeats import check_one_answer, refuse_repeats
from inpp.tables.records import misfit_fields

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class PreviewResult(Result):
    """A preview. `files` has the text of each file that `out` gets, by its name."""

    files: dict[str, str]

    @property
    def tables(self) -> "dict[str, pd.DataFrame]":
        """What would be sent: each CSV file, under its name without the ending."""
        import pandas as pd

        return {
            name.removesuffix(".csv"): pd.read_csv(io.StringIO(text), keep_default_na=False)
            for name, text in self.files.items()
            if name.endswith(".csv")
        }


@takes(Preview)
def preview(options: Preview) -> PreviewResult:
    """See what would be sent for a table, and how risky it is. Sends nothing."""
    encoding, terms, reading = options.request(), options.terms(), options.reading()
    schema, policy = Path(options.schema_file), path_or_none(options.policy)
    out, counts, seed = path_or_none(options.out), options.counts, options.seed
    agreed, rules = Schema.load(schema), Policy(**Policy.settings_for(terms))
    encoding.check_outcome(agreed)
    wanted = [*agreed.names, *agreed.outcome_names, options.person_column]
    source = source_of(options.data, reading, wanted)
    of_tallies = encoding.mechanism.payload == "tallies"
    if counts and not of_tallies:
        raise InputError(f"The preset {encoding.preset} has no noisy counts. Leave out --counts.")
    if of_tallies and (options.known or terms.hidden):
        raise InputError(
            "Tallies count each class, and their guarantee holds whatever an attacker knows. "
            f"Leave out --labels and --known. Or else: {GROUPS}"
        )
    if out:
        outputs = kinds.report_in(out)
        if counts or not of_tallies:
            outputs |= kinds.tallies_in(out) if counts else kinds.boxes_in(out)
        check_outputs(
            outputs, overwrite=options.overwrite, inputs=files_among(source, schema, policy)
        )
    if policy:
        if terms.hidden:
            raise InputError(
                "With --policy, the policy says how labels are sent. Leave out --labels."
            )
        rules = Policy.load(policy)
        rules.check(encoding, agreed)
        terms = rules.terms
    elif encoding.mechanism.is_charged:  # as a new home's, unless the request needs more
        rules = Policy.from_toml(Policy.template(), "of a new home")
        if rho_of(encoding.cost) > rho_of(rules.cap or encoding.cost):
            rules = rules.model_copy(
                update=encoding.model_dump(include={"record_epsilon", "delta"})
            )
    columns = known_columns(options.known, agreed, reading.column_map) if options.known else None
    if options.person_column:
        rules = rules.model_copy(
            update={"never_release": (*rules.never_release, options.person_column)}
        )
    table = read_table(source, agreed, reading, row_by_row=encoding.mechanism.reads_row_by_row)
    records = bind(table, agreed, reading, keep_unlabelled=rules.keeps_unlabelled)
    check_one_answer(reading, options.one_row_per_person)
    if not options.one_row_per_person:
        refuse_repeats(table, records, agreed, reading)
    safeguards = rules.safeguards(agreed, reading.column_map, table.names)
    notes = Notes(options.on_note)
    sweeping = part_of(options.progress, "", 0, 1) if options.sweep else None

    def result(fields: dict[str, Any], lines: list[str], files: dict[str, str]) -> PreviewResult:
        if out:
            for name, text in files.items():
                write_atomically(out / name, text, private=True)
        notes.add(*map(str, records.misfits))
        fields |= {"report": out and str(out / "report.html")} | misfit_fields(records.misfits)
        return PreviewResult(fields, [*lines, "Nothing was sent."], notes, files)

    if of_tallies:
        notes.add(*records.notes, *cautions(encoding.record_epsilon))
        table_and_terms = records, agreed, encoding, rules, safeguards
        found = preview_tallies(*table_and_terms, out=out, counts=counts, sweep=sweeping, seed=seed)
        return result(*found)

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
    assessment = assessor.assess(draft, records.notes)
    assessment = assessment.model_copy(update={"policy": rules})
    notes.add(*assessment.notes)
    if sweeping:
        assessment = assessment.model_copy(update={"sweep": assessor.sweep(encoding, sweeping)})
    document = review_document(assessment)
    files = review_files(assessment, page_of(document), draft.release, agreed)
    lines = [*lines_of(document.blocks), "", *describe_files(out)]
    return result(review_fields(assessment), lines, files)
