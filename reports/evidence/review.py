"""The figures of an answer without noise, for the steward who is to approve it."""

from inpp.disclosures.summaries import wording
from inpp.disclosures.summaries.server.description import Description
from inpp.disclosures.validation import wording as validation
from inpp.disclosures.validation.server.validation import Validation
from inpp.rendering.text import Part
from inpp.tables import Schema
from inpp.tables.answers import Answer, Question

_HERE = "This table"


def describe_figures(question: Question, answer: Answer, schema: Schema) -> list[Part]:
    """As the operator will see them."""
    if answer.summary:
        found = Description.of({_HERE: answer.summary}, schema)
        if answer.summary.is_split:
            return [wording.overall_grid(found, _HERE)]
        return [*wording.site_grids(found)]
    own = Validation.of({_HERE: (question, answer)}, {}, model=question.model)
    return [validation.site_grid(own), *validation.describe_doubts(own)]
