"""The files that hand a model over, for use without inpp."""

from pathlib import Path
from typing import TYPE_CHECKING

from inpp.protocol.v1.study_pb2 import Status
from inpp.storage.errors import InputError, quoted
from inpp.storage.files import write_atomically
from inpp.storage.notes import Note
from inpp.study.destinations import kinds
from inpp.study.results import Result
from inpp.study.signed import SignedModel

if TYPE_CHECKING:
    from inpp.disclosures.validation.server.validation import Validation

_KINDS = {".onnx": kinds.ONNX, ".csv": kinds.EQUATION, ".html": kinds.CALCULATOR}
_NOT_VALIDATED = Note(
    "The calculator says that it has no validation figures. It has them when the operator exports "
    "it, with --home, after `inpp compute validate`.",
    "not-validated",
)


def kind_of(out: Path, *, double: bool) -> kinds.Kind:
    """Give the kind of export that a file's ending names."""
    kind = _KINDS.get(out.suffix.lower())
    if kind is None:
        raise InputError(
            f"The ending of {out} names no kind of export. End --out in .onnx, in .csv for a "
            "linear model's equation, or in .html for a calculator.",
            code="unknown-ending",
        )
    if double and kind is not kinds.ONNX:
        raise InputError("--double is only for .onnx. Leave it out.", code="unused-option")
    return kind


def write_onnx(signed: SignedModel, out: Path, *, double: bool) -> Result:
    """Write a model as ONNX, once onnxruntime has given its answers."""
    from inpp.models.bundle.onnx_export import TOLERANCE, export_onnx, feature_names

    made, schema = export_onnx(signed.bundle, double=double), signed.bundle.schema
    _write(signed, out, made.content)
    notes = list(signed.notes)
    agreement = f" onnxruntime gives the same answers to within {made.difference:.1g}."
    if made.difference > TOLERANCE:
        agreement = ""
        notes.append(
            f"The file takes float32, which rounds {quoted(made.rounded) or 'some values'} too "
            "coarsely for this model: its answers differ from those of `inpp predict` by "
            f"up to {made.difference:.2g}. Export it again with --double, and feed it float64."
        )
    fields = {
        "out": str(out),
        "largest_difference": made.difference,
        "rounded_columns": made.rounded,
        "features": feature_names(schema),
        "classes": schema.classes,
    }
    return Result(fields, [f"Wrote {out}.{agreement}"], notes)


def write_equation(signed: SignedModel, out: Path) -> Result:
    """Write a linear model's whole equation as CSV."""
    from inpp.reports.equation import equation_csv

    _write(signed, out, equation_csv(signed.bundle))
    said = f"Wrote the model's equation to {out}. Its column `meaning` says how to use each row."
    return Result({"out": str(out), "classes": signed.bundle.schema.classes}, [said], signed.notes)


def write_calculator(
    signed: SignedModel, validation: "Validation | None", out: Path, *, is_trial: bool
) -> Result:
    """Write a model's calculator, with its `validation` if there is one."""
    from inpp.reports.calculator import calculator_of
    from inpp.reports.study.facts import StudyFacts

    status = Status(models=[signed.record] if signed.record else [])
    facts = StudyFacts(
        signed.bundle, digest="", status=status, validation=validation, is_trial=is_trial
    )
    _write(signed, out, calculator_of(facts).to_html())
    notes = signed.notes if facts.validated else [*signed.notes, _NOT_VALIDATED]
    fields = {"out": str(out), "classes": facts.schema.classes, "validated": bool(facts.validated)}
    return Result(fields, [f"Wrote the calculator to {out}. It works offline."], notes)


def _write(signed: SignedModel, out: Path, content: bytes | str) -> None:
    """Write an export. That of a personalised model may reveal its owner's rows."""
    write_atomically(out, content, private=bool(signed.bundle.card.personalised_by))
