"""Using a study's models."""

from pathlib import Path
from typing import TYPE_CHECKING

from inpp.parties.results.party import ResultsParty
from inpp.protocol.identity import Role
from inpp.protocol.v1.models_pb2 import Model
from inpp.reports.status import describe_models, describe_withdrawals, model_fields
from inpp.storage.errors import quoted
from inpp.storage.files import write_atomically
from inpp.study.arguments import public, takes
from inpp.study.destinations import check_outputs, kinds
from inpp.study.homes import home_at, membership_in
from inpp.study.options.analyst import Download, Export, Predict, Synthesise
from inpp.study.results import Result
from inpp.study.signed import SignedModel
from inpp.tables.options import AnyPath

if TYPE_CHECKING:
    from inpp.disclosures.validation.server.validation import Validation
    from inpp.study.classifier import Classifier
    from inpp.study.predictions import Predictions

_ROLES = Role.RESULTS, Role.OPERATOR, Role.INPUT
_FOR_A_BOX = (
    "With --remote, each answer is for a box of ranges around the row, and not for the patient's "
    "own values, so it can differ widely. Leave out --remote for the patient's own answer."
)


class Analyst:
    """Uses a study's models, from the `home` of a results party, an operator or an owner.

    A `model` is an id, and by default the newest.
    """

    @public
    def __init__(self, home: AnyPath | None = None) -> None:
        self.home = home_at(home)

    def __repr__(self) -> str:
        return f"Analyst({str(self.home)!r})"

    @public
    def models(self) -> Result:
        """List the study's models, and the owners' scores of them."""
        models = self._party().models()
        return Result({"models": list(map(model_fields, models))}, describe_models(models), ())

    @public
    def fetch(
        self, model: str = "", *, out: AnyPath | None = None, overwrite: bool = False
    ) -> "Classifier":
        """Download and verify a model. With `out`, also `download` it there."""
        from inpp.study.classifier import Classifier  # loads scikit-learn

        if out is None:
            return Classifier(self._fetch(model)[0])
        return Classifier(self._download(model, Path(out), overwrite)[0])

    @takes(Download)
    def download(self, options: Download) -> Result:
        """Write a verified model's file, and its card beside it."""
        out = Path(options.out)
        signed, card = self._download(options.model, out, options.overwrite)
        name = signed.bundle.card.model
        return Result(
            {"id": name, "model": str(out), "card": str(card)},
            [f"Wrote {name} to {out}, and its card to {card}. The study signed it."],
            signed.notes,
        )

    @takes(Predict)
    def predict(self, options: Predict) -> "Predictions":
        """Predict a table's rows. No row is sent, and with `remote` only ranges around each."""
        from inpp.study.predictions import Query  # loads pandas

        query, party = Query(options.data, options), self._party()
        model, remote = options.model, options.remote
        if remote:
            schema, record = party.schema(), party.record(model)
            used = schema.without(record.left_out)
            boxes = schema.widen(query.read(used, lambda: party.fetch(record.id).bundle), used)
            probabilities = party.predict_remotely(boxes, schema, record.id)
        else:
            fetched = party.fetch(model)
            bundle, record = fetched.bundle, fetched.record
            probabilities = bundle.predict_proba(query.read(bundle.schema, lambda: bundle))
        query.notes.add(f"Predicted with {record.id}.")
        if remote:
            query.notes.add(_FOR_A_BOX)
        query.notes.add(*describe_withdrawals(record))
        return query.answer(probabilities, model=record.id, remote=remote)

    @takes(Export)
    def export(self, options: Export) -> Result:
        """Write a model as ONNX, checked in onnxruntime. It may also be a file, or a loaded one."""
        from inpp.models.bundle.onnx_export import TOLERANCE, export_onnx, feature_names

        out, signed = Path(options.out), self._source(options, kinds.ONNX)
        made, schema = export_onnx(signed.bundle, double=options.double), signed.bundle.schema
        write_atomically(out, made.content)
        notes = list(signed.notes)
        agreement = f" onnxruntime gives the same probabilities to within {made.difference:.1g}."
        if made.difference > TOLERANCE:
            agreement = ""
            notes.append(
                f"The file takes float32, which rounds {quoted(made.rounded) or 'some values'} too "
                "coarsely for this model: its probabilities differ from those of `inpp predict` by "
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

    @takes(Synthesise)
    def synthesise(self, options: Synthesise) -> Result:
        """Write made-up patients from a model of tallies, which may also be a file."""
        from inpp.study.synthesis import synthesise  # loads scipy

        signed = self._source(options, kinds.SYNTHETIC)
        return synthesise(signed, options.rows, Path(options.out), options.seed)

    def _source(self, options: Export | Synthesise, kind: kinds.Kind) -> SignedModel:
        """Check that an output of this `kind` may be written, and open or fetch its model."""
        model = options.model
        is_id = isinstance(model, str) and not (Path(model).is_file() or model.endswith(".inpp"))
        own = None if is_id else SignedModel.of(model)
        inputs = [own.path] if own else []
        check_outputs({Path(options.out): kind}, overwrite=options.overwrite, inputs=inputs)
        return own or self._fetch(str(model))[0]

    def _party(self) -> ResultsParty:
        return ResultsParty(self.home, membership_in(self.home, *_ROLES))

    def _fetch(self, model: str) -> tuple[SignedModel, Model]:
        fetched = self._party().fetch(model)
        notes = describe_withdrawals(fetched.record)
        return SignedModel(fetched.bundle, fetched.content, notes=notes), fetched.record

    def _download(self, model: str, out: Path, overwrite: bool) -> tuple[SignedModel, Path]:
        from inpp.reports.card import write_card  # loads matplotlib

        card = out.parent / f"{out.name.removesuffix('.inpp')}.html"
        check_outputs({out: kinds.MODEL, card: kinds.CARD}, overwrite=overwrite)
        signed, record = self._fetch(model)
        write_atomically(out, signed.content)
        write_card(card, signed.bundle, record, self._validation(record))
        return signed, card

    def _validation(self, model: Model) -> "Validation | None":
        """Fetch the sites' figures for a model, which only an operator may read."""
        from inpp.parties.computation.evidence.client import EvidenceClient

        membership = membership_in(self.home, *_ROLES)
        if membership.role != Role.OPERATOR:
            return None
        return EvidenceClient(membership).validation(model.id)
