"""Using a study's models."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from inpp.parties.results.party import ResultsParty
from inpp.protocol.identity import Role
from inpp.reports.status import describe_models, describe_withdrawals, model_fields
from inpp.storage.errors import InppError
from inpp.storage.files import write_atomically
from inpp.storage.notes import Note
from inpp.study.arguments import public, takes
from inpp.study.destinations import check_outputs, kinds
from inpp.study.destinations.home_files import is_home
from inpp.study.homes import home_at, membership_in
from inpp.study.options.analyst import Download, Export, Predict, Synthesise
from inpp.study.results import Result
from inpp.study.signed import SignedModel
from inpp.study.trial.marker import is_in_a_trial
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

    A `model` is an id or an analysis's name, and by default the study's model.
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
            return Classifier(self._fetch(model))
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
        """Write a model as what `out` ends in. It may also be a file, or a loaded one."""
        from inpp.study import exports

        out = Path(options.out)
        kind = exports.kind_of(out, double=options.double)
        signed = self._source(options, kind)
        if kind is kinds.CALCULATOR:
            signed, validation = self._with_figures(signed)
            is_trial = signed.record is not None and is_in_a_trial(self.home)
            return exports.write_calculator(signed, validation, out, is_trial=is_trial)
        if kind is kinds.EQUATION:
            return exports.write_equation(signed, out)
        return exports.write_onnx(signed, out, double=options.double)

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
        return own or self._fetch(str(model))

    def _party(self) -> ResultsParty:
        return ResultsParty(self.home, membership_in(self.home, *_ROLES))

    def _fetch(self, model: str) -> SignedModel:
        fetched = self._party().fetch(model)
        notes = describe_withdrawals(fetched.record)
        return SignedModel(fetched.bundle, fetched.content, notes=notes, record=fetched.record)

    def _download(self, model: str, out: Path, overwrite: bool) -> tuple[SignedModel, Path]:
        from inpp.reports.card import write_card

        card = out.parent / f"{out.name.removesuffix('.inpp')}.html"
        check_outputs({out: kinds.MODEL, card: kinds.CARD}, overwrite=overwrite)
        signed = self._fetch(model)
        write_atomically(out, signed.content)
        write_card(card, signed.bundle, signed.record, self._validation(signed.bundle.card.model))
        return signed, card

    def _with_figures(self, signed: SignedModel) -> tuple[SignedModel, "Validation | None"]:
        """Fetch what is known of a model now, if this home is of its study and the server answers.

        A personalised model has the joint one's id, and those figures are not its own.
        """
        card = signed.bundle.card
        if card.personalised_by or not is_home(self.home):
            return signed, None
        try:
            if membership_in(self.home, *_ROLES).signer != signed.bundle.signer:
                return signed, None
            record = signed.record or self._party().record(card.model)
            return replace(signed, record=record), self._validation(card.model)
        except InppError as error:
            note = Note(f"The model's figures could not be fetched. {error}", "figures-not-fetched")
            return replace(signed, notes=[*signed.notes, note]), None

    def _validation(self, model: str) -> "Validation | None":
        """Fetch the sites' figures for a model, which only an operator may read."""
        from inpp.parties.computation.evidence.client import EvidenceClient

        membership = membership_in(self.home, *_ROLES)
        if membership.role != Role.OPERATOR:
            return None
        return EvidenceClient(membership).validation(model)
