"""`evaluate`: a model's figures on a table with labels."""

from dataclasses import dataclass
from typing import Unpack

from inpp.models.evaluation.files import Evaluation, answer_file
from inpp.rendering.html import page_of
from inpp.reports.scores.document import evaluation_document
from inpp.reports.scores.evaluation import describe_swaps
from inpp.storage.files import write_atomically
from inpp.study.arguments import AnyPath, Name, path_or_none, public
from inpp.study.data import Data, files_among, source_of
from inpp.study.destinations import check_outputs, kinds
from inpp.study.options import ReadingKeywords, reading_of
from inpp.study.results import Figures
from inpp.study.signed import AnyModel, SignedModel


@dataclass(frozen=True, eq=False, repr=False)
class EvaluationResult(Figures):
    """Each of the `figures` is also an attribute, as in `result.auroc.value`."""

    _FIGURES = "figures"
    figures: Evaluation


@public
def evaluate(
    model: "AnyModel",
    data: "Data",
    *,
    by: Name | None = None,
    positive: Name | None = None,
    threshold: float | None = None,
    person_column: Name | None = None,
    out: AnyPath | None = None,
    overwrite: bool = False,
    signer: str | None = None,
    **options: Unpack[ReadingKeywords],
) -> EvaluationResult:
    """Measure a model on a table with labels. Every figure has a 95% interval. Sends nothing."""
    signed, out = SignedModel.of(model, signer), path_or_none(out)
    reading = reading_of(signed.reading_with(options))
    reading = reading.model_copy(update={"person_column": person_column})
    schema = signed.bundle.schema
    source = source_of(data, reading, [*schema.names, schema.label, by])
    if out:
        inputs = files_among(signed.path, source)
        check_outputs({out: kinds.EVALUATION}, overwrite=overwrite, inputs=inputs)
    answers = answer_file(signed.bundle, source, reading, by)
    result = answers.evaluate(positive, threshold)
    document = evaluation_document(result, answers if out else None)
    parts, swaps = document.parts, describe_swaps(result)
    if out:
        write_atomically(out, page_of(document), private=True)  # a small group's figures tell of it
        parts.append(f"Wrote {out}.")
    added = {"notes": [*result.notes, *swaps], "out": out and str(out)}
    summary = result.model_dump(mode="json") | added
    return EvaluationResult(summary, parts, result.notes, result)
