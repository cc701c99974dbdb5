import pandas as pd
import pytest

from inpp.privacy.drafting import draft_release
from inpp.privacy.encoders import Safeguards
from inpp.privacy.ledger.history import Cohort
from inpp.privacy.ledger.matches import MatchedTable
from inpp.privacy.policy import Refusal
from inpp.tables import Encoding
from inpp.tables.reading import ReadOptions
from inpp.tables.sets import row_bytes
from tests.support.tables import as_records, clinic, clinic_schema

SCHEMA = clinic_schema()
FRAME = clinic(200).rename_axis("id").reset_index()
MORE = clinic(60, seed=1).assign(id=range(500, 560))


class Owner:
    """Drafts and records at once, keeping its cohorts only as stored bytes."""

    def __init__(self, id_column=None):
        self.stored, self.reading = [], ReadOptions(id_column=id_column)

    def ask(self, frame, schema=SCHEMA, safeguards=None, vouched=False, **encoding):
        cohorts = [Cohort.from_bytes(content) for content in self.stored]
        own = MatchedTable.schema_for(schema, cohorts)
        matched = MatchedTable.of(as_records(frame, own, self.reading), own, cohorts, b"secret")
        draft = draft_release(
            matched,
            schema,
            Encoding.of(**{"preset": "balanced"} | encoding),
            safeguards or Safeguards(),
            holdout_share=0.1,
            vouched=vouched,
        )
        self.stored += [draft.cohort.to_bytes()] if draft.cohort else []
        return draft


def lines(groups):
    return set(row_bytes(groups.boxes.lo, groups.boxes.hi, groups.counts).tolist())


@pytest.mark.parametrize("preset", ["balanced", "paper"])
@pytest.mark.parametrize("id_column", [None, "id"])
def test_asking_again_returns_the_same_release_even_from_a_reordered_file(preset, id_column):
    owner = Owner(id_column)
    first = owner.ask(FRAME, preset=preset)
    again = owner.ask(FRAME.sample(frac=1, random_state=0).iloc[:, ::-1], preset=preset)
    assert (again.release.digest(), again.cohort) == (first.release.digest(), None)


def test_a_higher_q_only_refines_more_of_the_same_boxes():
    owner = Owner()
    low, high = (owner.ask(FRAME, q=q).release for q in (0.3, 0.8))
    assert lines(low.coarse) == lines(high.coarse)
    assert lines(low.fine) < lines(high.fine)


def test_appended_rows_form_new_groups_once_there_are_enough():
    owner, flu = Owner(), clinic(5, seed=1, classes=["flu"])
    first = owner.ask(FRAME)
    few = owner.ask(pd.concat([FRAME, flu[:4]]))
    assert (few.release.digest(), few.census.withheld) == (first.release.digest(), 4)
    enough = owner.ask(pd.concat([flu, FRAME]))
    assert (enough.census.new, enough.census.held_out) == (5, first.census.held_out)
    assert lines(first.release.coarse) < lines(enough.release.coarse)


def test_equal_rows_are_told_apart_by_their_occurrence():
    owner = Owner()
    owner.ask(FRAME)
    assert owner.ask(pd.concat([FRAME, *[FRAME[:1]] * 6])).census.new == 6


def test_with_ids_an_edited_record_keeps_its_box_and_new_rows_need_not_wait():
    owner = Owner("id")
    first = owner.ask(FRAME)
    edited = FRAME.assign(age=FRAME["age"] + 1)
    assert owner.ask(edited).release.digest() == first.release.digest()
    assert owner.ask(pd.concat([edited[9:], MORE])).census.new == 60


def test_new_ids_on_old_rows_release_nothing_again():
    owner = Owner("id")
    owner.ask(FRAME)
    renumbered = FRAME.assign(id=FRAME["id"] + 1_000)
    assert owner.ask(renumbered).cohort is None
    assert owner.ask(renumbered.assign(age=FRAME["age"] + 1)).census.waiting == 200


def test_without_ids_new_rows_wait_for_the_owners_word_once_a_row_has_vanished():
    owner = Owner()
    first = owner.ask(FRAME)
    table = pd.concat([FRAME[1:], MORE])
    held = owner.ask(table)
    assert (held.census.vanished, held.census.waiting) == (1, 60)
    assert held.release.digest() == first.release.digest()
    assert owner.ask(table, vouched=True).census.new == 60
    assert owner.ask(pd.concat([table, clinic(1, seed=7)])).census.waiting == 1


def test_edited_rows_under_shifted_ids_are_not_taken_for_new_ones():
    owner = Owner("id")
    owner.ask(FRAME)
    edited = FRAME.assign(age=FRAME["age"] + (FRAME["id"] >= 140))
    draft = owner.ask(pd.concat([MORE, edited]).assign(id=range(260)))
    assert (draft.cohort, draft.census.waiting) == (None, 60)


def test_filling_in_a_column_that_was_absent_does_not_make_rows_look_new():
    owner = Owner()
    first, filled = owner.ask(FRAME.drop(columns="ward")), owner.ask(FRAME)
    assert (filled.release.digest(), filled.census.vanished) == (first.release.digest(), 0)


def changed(**update):
    return SCHEMA.model_copy(update=update)


AGE, *REST = SCHEMA.columns


@pytest.mark.parametrize(
    ("asked", "reason"),
    [
        ({"k": 6}, "k = 6, not 5"),
        ({"preset": "strict"}, "k = 11, not 5"),
        ({"preset": "paper"}, "preset paper, not balanced"),
        (
            {
                "schema": changed(
                    columns=(AGE.model_copy(update={"grid": (0.0, 50.0, 99.0)}), *REST)
                )
            },
            "new grid or new categories for 'age'",
        ),
        (
            {"schema": changed(columns=(*SCHEMA.columns, AGE.model_copy(update={"name": "bmi"})))},
            r"new columns \('bmi'\)",
        ),
        ({"safeguards": Safeguards(min_width=3)}, "wider ranges"),
        ({"safeguards": Safeguards(sensitive={"ward": 2})}, "more varied groups"),
    ],
)
def test_a_request_that_would_regroup_is_refused_with_the_reason(asked, reason):
    owner = Owner()
    owner.ask(FRAME)
    with pytest.raises(Refusal, match=reason):
        owner.ask(FRAME, **asked)


def test_another_study_with_fewer_columns_gets_the_same_boxes():
    owner = Owner()
    first = owner.ask(FRAME).release.coarse
    other = changed(columns=(REST[1], AGE), classes=("well", "gout", "flu", "asthma"))
    second = owner.ask(FRAME, other).release.coarse
    assert (second.boxes.hi == first.boxes.hi[:, [2, 0]]).all()
    names = [other.classes[code] for code in second.labels.codes]
    assert names == [SCHEMA.classes[code] for code in first.labels.codes]


def test_a_column_that_was_blank_stays_blank_when_the_policy_relents():
    owner = Owner()
    first = owner.ask(FRAME, safeguards=Safeguards(never_release=("age",)))
    assert owner.ask(FRAME).release.digest() == first.release.digest()
