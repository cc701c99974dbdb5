"""The figures of an answer without noise, for the steward who is to approve it."""

from inpp.models.evaluation.sites.description import Description
from inpp.models.evaluation.sites.validation import Validation
from inpp.reports.evidence import description, validation
from inpp.reports.text import Part
from inpp.tables import Schema
from inpp.tables.answers import Answer, Question

_HERE = "This table"


def describe_figures(question: Question, answer: Answer, schema: Schema) -> list[Part]:
    """As the operator will see them."""
    if answer.summary:
        found = Description.of({_HERE: answer.summary}, schema)
        if answer.summary.is_split:
            return [description.overall_grid(found, _HERE)]
        return [*description.site_grids(found)]
    own = Validation.of({_HERE: (question, answer)}, {}, model=question.model)
    return [validation.site_grid(own), *validation.describe_doubts(own)]
