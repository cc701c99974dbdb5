"""The settings of the policy that matter most, and changing them on the record."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import tomlkit

from inpp.disclosures.kind import digest_of
from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.entries import ConsentEntry
from inpp.privacy.policy import Policy
from inpp.storage.errors import InputError
from inpp.storage.files import write_atomically

NO_LIMIT = "none"


@dataclass(frozen=True)
class Setting:
    """A key of the policy in a steward's words. `risk` says what loosening it gives up.

    A `one` takes one of its `choices`, which go from strict to loose. `allowed` and `withheld`
    take several.
    """

    name: str
    form: Literal["switch", "limit", "one", "allowed", "withheld"]
    title: str
    meaning: str
    risk: str
    choices: Mapping[str, str] = field(default_factory=dict)

    def loosens(self, old: Any, new: Any) -> bool:
        """Say whether more may be sent with the `new` value."""
        match self.form:
            case "limit":
                return old != NO_LIMIT and (new == NO_LIMIT or new > old)
            case "one":
                return [*self.choices].index(new) > [*self.choices].index(old)
            case "allowed":
                return not {*new} <= {*old}
            case "withheld":
                return not {*old} <= {*new}
        return bool(new and not old)

    def spell(self, value: Any) -> str:
        """Put a value in words."""
        if isinstance(value, bool):
            return "allowed" if value else "not allowed"
        if isinstance(value, list):
            return "; ".join(self.choices.get(each, each) for each in value) or "none"
        if self.form == "limit":
            return "no limit" if value == NO_LIMIT else f"ε = {value:g}"
        return self.choices[value]


_CHARGED = "Each one that you approve uses some of the privacy budget."
_SETTINGS = (
    Setting(
        "approval",
        "one",
        "Who approves",
        "Whether a request that fits this policy waits for a steward.",
        "Whatever fits the policy is sent without anyone reading it first.",
        {"manual": "A steward reads each request", "auto": "Send whatever fits this policy"},
    ),
    Setting(
        "record_epsilon",
        "limit",
        "Privacy budget",
        "The most that all studies together may ever learn about one patient, as a number called "
        "ε (epsilon). Lower is safer. A study usually costs 3, and above 10 the noise hides "
        "little.",
        "Studies can learn more about each patient, and what is spent never comes back. With no "
        "limit, figures without noise may be sent too.",
    ),
    Setting(
        "never_release",
        "withheld",
        "Variables that are never sent",
        "Studies see a ticked variable as missing for every patient.",
        "Studies can use a variable that was kept back.",
    ),
    Setting(
        "presets",
        "allowed",
        "What a model may be trained on",
        "Only noisy counts are covered by the budget. Ranges also need a budget with no limit.",
        "With ranges, someone who knows a patient can often tell that they took part, and learn "
        "their outcome.",
        {
            "private": "Counts with random noise",
            "strict": "Ranges around larger groups of patients",
            "balanced": "Ranges around small groups of patients",
        },
    ),
    Setting(
        "summaries",
        "switch",
        "Summaries of the table",
        "How many patients have each value of each variable, for a paper's Table 1.",
        f"Studies can ask for summaries. {_CHARGED}",
    ),
    Setting(
        "validation",
        "switch",
        "Testing a model here",
        "Figures of how well a study's model predicts for your patients.",
        f"Studies can ask for such figures. {_CHARGED}",
    ),
    Setting(
        "further_analyses",
        "switch",
        "Further analyses",
        "Noisy counts for a subgroup of patients, or with another outcome.",
        f"A plan can ask for further counts. {_CHARGED}",
    ),
    Setting(
        "federated",
        "switch",
        "Federated training",
        "This machine trains a model together with other sites, and sends its updates.",
        "Studies can ask this machine to train. Under a budget, the updates get noise.",
    ),
    Setting(
        "regression",
        "switch",
        "Pooled regressions",
        "Exact sums that are added to other sites', for odds ratios. The budget does not cover "
        "them.",
        "These sums have no noise, and can reveal the one patient who has a rare value.",
    ),
)
SETTINGS = {each.name: each for each in _SETTINGS}


@dataclass(frozen=True)
class Change:
    """One setting, with its values as the policy's file spells them."""

    setting: Setting
    old: Any
    new: Any

    @property
    def loosens(self) -> bool:
        return self.setting.loosens(self.old, self.new)

    def __str__(self) -> str:
        old, new = (json.dumps(value, ensure_ascii=False) for value in (self.old, self.new))
        return f"`{self.setting.name}` from {old} to {new}"


def values_of(policy: Policy) -> dict[str, Any]:
    """Give the value of each of the `SETTINGS`."""
    values = policy.model_dump(mode="json", include={*SETTINGS})
    return values | {
        "record_epsilon": policy.record_epsilon or NO_LIMIT,
        "regression": policy.allows_regression,
    }


def choices_of(home: OwnerHome) -> dict[str, dict[str, str]]:
    """Give each setting's choices with their titles, and any others that the file has."""
    values = values_of(home.policy)
    heard = (each.study.schema for each in home.studies() if each.has_heard_of_study)
    columns = [name for schema in heard for name in schema.with_outcomes().names]
    choices = {name: dict(each.choices) for name, each in SETTINGS.items()}
    choices["never_release"] = {name: name for name in (*columns, *values["never_release"])}
    for preset in values["presets"]:
        choices["presets"].setdefault(preset, f"Ranges around single patients ({preset})")
    return choices


def digest(home: OwnerHome) -> str:
    """Name the policy as it stands."""
    return digest_of(home.policy.model_dump(mode="json"))


def check_unchanged(home: OwnerHome, shown: str) -> None:
    if shown != digest(home):
        raise InputError("The policy changed while you were reading.", code="changed")


def changes_to(home: OwnerHome, wanted: Mapping[str, Any]) -> list[Change]:
    """Compare some of the `SETTINGS` with the policy, or raise if they would not be valid."""
    policy = home.policy
    fields = policy.model_dump(mode="json") | {**wanted, "pooled_regression": False}
    old, new = values_of(policy), values_of(Policy.parse(fields, "The policy"))
    return [
        Change(SETTINGS[name], old[name], new[name])
        for name in wanted
        if _unordered(old[name]) != _unordered(new[name])
    ]


def change(home: OwnerHome, wanted: Mapping[str, Any], by: str) -> None:
    """Change some of the `SETTINGS`, and record who did. The file keeps its comments."""
    with home.lock:
        home.check_ledger()
        if not (changes := changes_to(home, wanted)):
            return
        text = tomlkit.parse(home.policy_file.read_text("utf-8-sig"))
        for each in changes:
            text[each.setting.name] = each.new
        if home.policy.pooled_regression and "regression" in wanted:  # its older form
            text.update(regression=wanted["regression"], pooled_regression=False)
        verb = "loosening" if any(each.loosens for each in changes) else "tightening"
        summary = f"{verb} the policy: {'; '.join(map(str, changes))}"
        home.record(ConsentEntry(terms="policy", summary=summary), by=by)
        write_atomically(home.policy_file.resolve(), tomlkit.dumps(text), private=True)


def _unordered(value: Any) -> Any:
    return {*value} if isinstance(value, list) else value
