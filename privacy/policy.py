"""An owner's policy: what may leave its machine. policy.toml explains each setting."""

from collections.abc import Iterable, Mapping
from importlib.resources import files
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, field_validator, model_validator

from inpp.privacy.encoders import Safeguards
from inpp.privacy.encoders.safeguards import Diversity, Width
from inpp.privacy.label_sets import Epsilon, LabelTerms, SetSize
from inpp.storage.errors import InputError, Problems
from inpp.storage.formats import Format, unchanged
from inpp.storage.toml_files import TomlFile
from inpp.tables import Encoding, Preset, Schema
from inpp.tables.answers import OwnerSettings
from inpp.tables.guarantee import USUAL_DELTA, Delta, Guarantee, RecordEpsilon
from inpp.tables.spelling import Vocabulary, interval_name

Ceiling = Annotated[float, Field(ge=0, le=1, strict=True)]

TEMPLATE = files("inpp.privacy").joinpath("policy.toml")

_CAPPED = ("membership", "box_found", "class_certain", "singling_out", "label_inferred")


class Refusal(InputError):
    """A request that the owner will not meet. The operator is told, so it names only settings."""


class Policy(TomlFile):
    """A setting that a stored policy lacks is as it was before there was one.

    So the defaults here never change. Those of a new policy are in the template.
    """

    WHAT = "policy"
    FORMAT = Format(unchanged)  # 2 has `refuse_svm`, `event_counts` and `record_epsilon = "none"`

    approval: Literal["manual", "auto"] = "manual"
    accept_misfits: tuple[str, ...] = ()
    min_k: Annotated[int, Field(ge=2, strict=True)] = 5
    max_q: Annotated[float, Field(ge=0, le=1, strict=True)] = 1.0
    presets: tuple[Preset, ...] = (Preset.BALANCED, Preset.STRICT)
    min_width: Width = 2
    never_release: tuple[str, ...] = ()
    refuse_svm: StrictBool = False
    labels: Literal["exact", "hidden"] = "exact"
    set_size: SetSize | None = None
    epsilon: Epsilon | None = None
    pseudonyms: StrictBool = False
    holdout_share: Annotated[float, Field(ge=0, le=0.5, strict=True)] = 0.1
    holdout_scoring: StrictBool = True
    max_scores: Annotated[int, Field(ge=0, strict=True)] = 20
    federated: StrictBool = False
    federated_rows: Literal["intervals", "exact"] = "intervals"
    plain_updates: StrictBool = False
    regression: StrictBool = False
    pooled_regression: StrictBool = False
    max_regressions: Annotated[int, Field(ge=0, strict=True)] = 10
    min_width_by_column: dict[str, Width] = Field(default_factory=dict)
    sensitive: dict[str, Diversity] = Field(default_factory=dict)
    max_membership: Annotated[Ceiling, Field(ge=0.5)] | None = None
    max_box_found: Ceiling | None = None
    max_class_certain: Ceiling | None = None
    max_singling_out: Ceiling | None = None
    max_label_inferred: Ceiling | None = None
    summaries: StrictBool = False
    max_summaries: Annotated[int, Field(ge=0, strict=True)] = 3
    validation: StrictBool = False
    max_validations: Annotated[int, Field(ge=0, strict=True)] = 10
    event_counts: StrictBool = False
    further_analyses: StrictBool = False
    record_epsilon: Annotated[RecordEpsilon, Field(strict=True)] | None = None
    delta: Annotated[Delta, Field(strict=True)] = USUAL_DELTA

    @field_validator("record_epsilon", mode="before")
    @classmethod
    def _read_none(cls, given: object) -> object:
        return None if isinstance(given, str) and given.strip().lower() == "none" else given

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        if self.labels == "exact" and (self.set_size or self.epsilon):
            raise ValueError('`set_size` and `epsilon` hide labels, so set labels = "hidden" too')
        if self.set_size and self.epsilon:
            raise ValueError("`epsilon` decides the size of its sets, so remove `set_size`")
        return self

    @staticmethod
    def template() -> str:
        """Give a new home's policy, with comments."""
        return TEMPLATE.read_text("utf-8")

    @staticmethod
    def settings_for(terms: LabelTerms) -> dict[str, Any]:
        given = terms.model_dump(exclude={"hidden"}, exclude_none=True)
        return {"labels": "hidden" if terms.hidden else "exact", **given}

    @property
    def cap(self) -> Guarantee | None:
        """On all that the home ever computes from rows and sends."""
        return Guarantee.of(self.record_epsilon, self.delta) if self.record_epsilon else None

    @property
    def is_capped(self) -> bool:
        return self.record_epsilon is not None

    @property
    def allows_scoring(self) -> bool:
        return self.holdout_scoring and self.labels == "exact" and not self.is_capped

    @property
    def ceilings(self) -> dict[str, float]:
        """Those that are set, by the names of the risk report's figures."""
        given = {name: getattr(self, f"max_{name}") for name in _CAPPED}
        return {name: ceiling for name, ceiling in given.items() if ceiling is not None}

    def without_ceilings(self) -> Self:
        return self.model_copy(update={f"max_{name}": None for name in _CAPPED})

    @property
    def allows_regression(self) -> bool:
        """`regression` does so alone. The older `pooled_regression` needs three more settings."""
        has_exact_rows = self.federated and self.federated_rows == "exact" and not self.is_capped
        return self.regression or (self.pooled_regression and has_exact_rows)

    @property
    def joins_runs(self) -> bool:
        return self.federated or self.regression

    @property
    def is_federated_only(self) -> bool:
        return self.joins_runs and not self.presets

    @property
    def is_validation_only(self) -> bool:
        return (self.validation or self.summaries) and not (self.presets or self.joins_runs)

    @property
    def releases_rows(self) -> bool:
        return not (self.is_federated_only or self.is_validation_only)

    def disclosed(self, never_release: Iterable[str], *, by_person: bool) -> OwnerSettings:
        """Give the settings that a study is told, with only its own `never_release` columns."""
        shared = self.model_dump(mode="json")
        if self.regression and not self.federated:  # its only runs are on exact rows
            shared |= {"federated": True, "federated_rows": "exact"}
        return OwnerSettings.model_validate(
            {name: shared[name] for name in OwnerSettings.model_fields if name in shared}
            | {"never_release": (*never_release,), "by_person": by_person, "delta": self.delta}
        )

    @property
    def keeps_unlabelled(self) -> bool:
        """Rows without a label are of use only where training is on label sets."""
        return self.labels == "hidden" or self.pseudonyms or (self.federated and not self.presets)

    @property
    def terms(self) -> LabelTerms:
        hidden = self.labels == "hidden"
        return LabelTerms(hidden=hidden, set_size=self.set_size, epsilon=self.epsilon)

    def check(self, encoding: Encoding, schema: Schema) -> None:
        """Raise one `Refusal` with every way in which a request is outside the policy."""
        if reasons := self.objections(encoding, schema):
            said = f"The owner's policy refuses this request: {'; '.join(reasons)}."
            raise Refusal(" ".join([said, *self._ways_to_allow(encoding)]))

    def _ways_to_allow(self, encoding: Encoding) -> list[str]:
        """Name the lines that would let a preset without a guarantee through, and their price."""
        lines = []
        if self.is_capped:
            lines.append('`record_epsilon = "none"`')
        if encoding.preset not in self.presets:
            listed = ", ".join(f'"{preset}"' for preset in (*self.presets, encoding.preset))
            lines.append(f"`presets = [{listed}]`")
        if encoding.mechanism.is_charged or not lines:
            return []
        return [
            f"Its steward can allow it with {' and '.join(lines)}. That gives up differential "
            "privacy: someone who knows a patient can often tell that they took part, and learn "
            "their outcome."
        ]

    def objections(self, encoding: Encoding, schema: Schema) -> list[str]:
        preset, mechanism = encoding.preset, encoding.mechanism
        cases: list[tuple[object, str]] = [
            (preset not in self.presets, f"the preset {preset} is not among its `presets`")
        ]
        if mechanism.payload == "tallies":
            cases.append((self.terms.hidden, "it hides `labels`, and tallies count each class"))
            return [reason for applies, reason in cases if applies]
        has_widths = self.min_width > 2 or self.min_width_by_column
        objection = self.terms.objection_in(schema)
        cases += [
            (
                self.is_capped,
                f"it sets `record_epsilon`, and the preset {preset} has no differential privacy",
            ),
            (encoding.k < self.min_k, f"k = {encoding.k} is below its `min_k` of {self.min_k}"),
            (encoding.q > self.max_q, f"q = {encoding.q:g} is above its `max_q` of {self.max_q:g}"),
            (objection, f"it hides `labels`, and {objection}"),
            (
                self.sensitive and not mechanism.keeps_diversity,
                f"it has `sensitive` columns, which the preset {preset} cannot protect",
            ),
            (
                has_widths and not mechanism.keeps_widths,
                f"it sets least widths, which the preset {preset} cannot keep",
            ),
        ]
        return [reason for applies, reason in cases if applies]

    def safeguards(
        self, schema: Schema, column_map: Mapping[str, str], own_columns: Iterable[str]
    ) -> Safeguards:
        """Give the policy's columns under the schema's names.

        A name must be a column of the study or of the owner's file, since a slip of the pen
        would otherwise leave the intended column unprotected.
        """
        problems = Problems("The policy")
        agreed = Vocabulary(schema.names, headers=True)
        outcome = Vocabulary(schema.outcome_names, headers=True)
        mapped = Vocabulary(column_map, headers=True)
        own = Vocabulary(own_columns, headers=True)

        def resolve(name: str, setting: str) -> list[str]:
            for spelling in (name, interval_name(name) or name):
                if (position := mapped.find(spelling)) is not None:
                    spelling = list(column_map.values())[position]
                if found := agreed.matches(spelling):
                    return [schema.names[position] for position in found]
                if schema.time and outcome.matches(spelling):
                    problems.add(
                        f"`{setting}` names {name!r}, which the study's outcome is read from. No "
                        "exact time or date is sent, but the study cannot do without their "
                        "ranges. Remove it, or stay out of the study."
                    )
                    return []
                if outcome.matches(spelling):
                    problems.add(f'`{setting}` names the label. To keep it, set labels = "hidden".')
                    return []
            if not own.matches(name):
                problems.add(
                    f"`{setting}` names {name!r}, which is a column of neither the study nor the "
                    "table. Correct its spelling, or remove it."
                )
            return []

        def by_column(setting: str) -> dict[str, int]:
            pairs = sorted(getattr(self, setting).items(), key=lambda pair: pair[1])
            return {column: least for name, least in pairs for column in resolve(name, setting)}

        hidden = sorted({c for name in self.never_release for c in resolve(name, "never_release")})
        widths, sensitive = by_column("min_width_by_column"), by_column("sensitive")
        for column, _ in schema.categorical():
            if column.name in widths:
                problems.add(
                    f"`min_width_by_column` names {column.name!r}, which holds categories. "
                    "List it under `sensitive` instead."
                )
        problems.raise_if_any()
        return Safeguards(
            min_width=self.min_width,
            min_width_by_column=widths,
            never_release=tuple(hidden),
            sensitive={name: least for name, least in sensitive.items() if name not in hidden},
        )
