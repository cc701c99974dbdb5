"""`evaluate`: a model's figures on a table with labels."""

from dataclasses import dataclass

from inpp.models.evaluation.files import (
    Evaluation,
    ForecastEvaluation,
    answer_file,
    evaluate_forecast,
)
from inpp.rendering.html import page_of
from inpp.reports.scores import forecasts
from inpp.reports.scores.document import evaluation_document
from inpp.reports.scores.evaluation import describe_swaps
from inpp.storage.files import write_atomically
from inpp.study.arguments import path_or_none, takes
from inpp.study.data import files_among, source_of
from inpp.study.destinations import check_outputs, kinds
from inpp.study.options.local import Evaluate
from inpp.study.results import Figures
from inpp.study.signed import SignedModel


@dataclass(frozen=True, eq=False, repr=False)
class EvaluationResult(Figures):
    """A model's `figures`, each of which is also an attribute, as in `result.auroc.value`."""

    _FIGURES = "figures"
    figures: Evaluation | ForecastEvaluation


@takes(Evaluate)
def evaluate(options: Evaluate) -> EvaluationResult:
    """Measure a model on a table with labels. Every figure has a 95% interval. Sends nothing."""
    signed, out = SignedModel.of(options.model, options.signer), path_or_none(options.out)
    reading = options.reading(signed.reading)
    schema = signed.bundle.schema
    wanted = [*schema.names, *schema.outcome_names, options.by, options.compare]
    source = source_of(options.data, reading, wanted)
    if out:
        inputs = files_among(signed.path, source)
        check_outputs({out: kinds.EVALUATION}, overwrite=options.overwrite, inputs=inputs)
    result: Evaluation | ForecastEvaluation
    if schema.axis:
        for name in ("positive", "threshold", "compare"):
            if getattr(options, name) is not None:
                schema.refuse_axis(f"--{name}", "Leave it out.")
        result, forecast = evaluate_forecast(signed.bundle, source, reading, options.by)
        document, swaps = forecasts.evaluation_document(result, forecast, schema), []
    else:
        answers = answer_file(signed.bundle, source, reading, options.by, options.compare)
        result = answers.evaluate(options.positive, options.threshold)
        document = evaluation_document(result, answers if out else None)
        swaps = describe_swaps(result)
    parts = document.parts
    if out:
        write_atomically(out, page_of(document), private=True)  # a small group's figures tell of it
        parts.append(f"Wrote {out}.")
    added = {"notes": [*result.notes, *swaps], "out": out and str(out)}
    summary = result.model_dump(mode="json") | added
    return EvaluationResult(summary, parts, result.notes, result)
