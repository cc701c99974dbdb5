"""`evaluate`: a model's figures on a table with labels."""

from dataclasses import dataclass
from typing import Unpack

from inpp.models.evaluation.files import Evaluation, answer_file
from inpp.rendering.figures import describe_independence
from inpp.rendering.text import Part
from inpp.reports.scores import evaluation as words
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
    if out:
        from inpp.reports.scores.page import write_evaluation  # loads matplotlib

        write_evaluation(out, answers, result)
    swaps = words.describe_swaps(result)
    parts: list[Part] = [
        words.describe_rows(result),
        *swaps,
        words.figure_grid(result),
        *words.describe_calibration(result),
        words.describe_guessing(result),
        words.describe_calls(result),
        *describe_independence(result),
        *([words.class_grid(result)] if result.classes else ()),
        words.group_grid(result),
        *words.cautions(result),
    ]
    if out:
        parts.append(f"Wrote {out}.")
    added = {"notes": [*result.notes, *swaps], "out": out and str(out)}
    summary = result.model_dump(mode="json") | added
    return EvaluationResult(summary, parts, result.notes, result)
