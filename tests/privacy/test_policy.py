import pytest

from inpp.privacy.policy import Policy, Refusal
from inpp.storage.errors import InputError
from inpp.tables import Encoding


def test_a_new_policy_is_capped_and_its_comments_show_every_setting():
    # A file that lacks these keeps what it meant before they were there.
    later = {"record_epsilon": 5.0, "presets": ["private"], "refuse_svm": True}
    later |= {"summaries": True, "validation": True, "event_counts": True}
    later |= {"further_analyses": True}
    assert Policy.from_toml(Policy.template(), "policy.toml") == Policy(**later)
    assert all(name in Policy.template() for name in {*Policy.model_fields} - {"pooled_regression"})
    assert Policy().approval == "manual"


@pytest.mark.parametrize(
    ("policy", "asked", "reason"),
    [
        ({}, {"k": 4}, "min_k"),
        ({"max_q": 0.3}, {}, "max_q"),
        ({}, {"preset": "paper"}, "presets"),
        ({}, {"preset": "as-is"}, "presets"),
        ({"labels": "hidden", "set_size": 2}, {}, "use at most 1"),
        ({"presets": ["paper"], "sensitive": {"ward": 2}}, {"preset": "paper"}, "sensitive"),
        ({"presets": ["as-is"], "min_width": 3}, {"preset": "as-is"}, "widths"),
    ],
)
def test_a_request_outside_the_policy_is_refused_by_name(policy, asked, reason, schema):
    with pytest.raises(Refusal, match=reason):
        Policy(**policy).check(Encoding.of(**{"preset": "balanced"} | asked), schema)


def test_hidden_labels_switch_scoring_off():
    assert Policy().allows_scoring
    assert not Policy(labels="hidden").allows_scoring


def test_columns_may_be_named_in_the_owners_own_spelling(schema):
    policy = Policy(never_release=("Alter", "PULSE_lo", "surname"), sensitive={"Ward": 3})
    guards = policy.safeguards(schema, {"Alter": "age"}, ["surname"])
    assert (guards.never_release, guards.sensitive) == (("age", "pulse"), {"ward": 3})


def test_a_misspelt_column_or_setting_is_an_error_and_not_a_gap_in_protection(schema):
    with pytest.raises(InputError, match="'wieght', which is a column of neither"):
        Policy(never_release=("wieght",)).safeguards(schema, {}, schema.names)
    with pytest.raises(InputError, match="never_relase: no such setting"):
        Policy.from_toml('format = 1\nnever_relase = ["age"]', "policy.toml")
