"""Checking a validation's existing score and subgroups, as both the server and an owner do."""

from collections.abc import Sequence

from inpp.storage.errors import InputError
from inpp.tables import Schema
from inpp.tables.answers import Subgroup
from inpp.tables.existing_scores import NEEDS_AN_EVENT, ExistingScore
from inpp.tables.scope import Scope


def check_extras(
    study: Schema, scope: Scope, positive: str, compare: str, subgroups: Sequence[Subgroup]
) -> ExistingScore | None:
    """Raise all that is wrong with them for a model of this `scope`, or else give the score."""
    if compare or subgroups:
        what = "--compare" if compare else "Validation in subgroups"
        instead = "Leave it out. Each site can measure subgroups with `inpp evaluate --by COLUMN`."
        scope.schema_in(study).refuse_axis(what, "Leave it out." if compare else instead)
    problems = [
        f"The subgroup {each.name!r}: {problem}"
        for each in subgroups
        for problem in scope.model_copy(update={"where": each.scope.where}).problems(study)
    ]
    if len({each.name for each in subgroups}) < len(subgroups):
        problems.append("Two subgroups have one name. Rename one.")
    if problems:
        raise InputError("\n".join(problems), code="bad-subgroup")
    if not compare:
        return None
    if not positive:
        raise InputError(NEEDS_AN_EVENT, code="score-needs-event")
    score = ExistingScore.named(compare, study)
    if score.column.name == scope.outcome:
        raise InputError(
            f"--compare names {compare!r}, which the model predicts. Name a column of scores.",
            code="score-is-label",
        )
    return score
