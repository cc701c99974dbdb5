import numpy as np
import pytest
import torch

from inpp.federated.client.batches import LocalRows
from inpp.federated.mcul.distillation import distil
from inpp.federated.mcul.weights import count_sizes, record_weights
from inpp.federated.network import flatten, leading_network, network_of, new_model, untrained_model
from inpp.federated.plan import RoundRecipe
from inpp.models.mviiie.joint import train_jointly
from inpp.parties.computation.federation.releases import ReleasedRows, Start, as_records
from inpp.parties.computation.store import members
from inpp.privacy.label_sets import select_subsets, uniform_sets
from inpp.privacy.randomness import Randomness
from inpp.storage.errors import InppError
from inpp.tables import Boxes, LabelSets, Records
from tests.federated.local import LocalFederation, accuracy
from tests.support.models import clinic_bundle, publish
from tests.support.tables import clinic_records, release_of


def with_sets(records, size):
    sizes = np.broadcast_to(size, len(records))
    return Records(records.boxes, uniform_sets(records.labels, sizes, Randomness(0)))


@pytest.fixture(scope="module")
def unlike():
    """Clients with other set sizes, no labels, only some classes, and a mix."""
    return [
        with_sets(clinic_records(150, 1), 1),
        with_sets(clinic_records(60, 2), 0),
        clinic_records(40, 3, classes=("asthma", "flu")),
        with_sets(clinic_records(90, 4), np.arange(90) % 3),
    ]


def central_gradient(model, records, risk):
    layers = [
        torch.tensor(part, dtype=torch.float64, requires_grad=True)
        for layer in network_of(model).layers
        for part in layer
    ]
    x = torch.tensor(model.members[0].view.apply(*model.space.place(records.boxes))).double()
    for weight, bias in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        x = torch.nn.functional.silu(x @ weight + bias)
    value = risk(x @ layers[-2] + layers[-1], torch.tensor(records.labels.ruled_out))
    return torch.cat([part.ravel() for part in torch.autograd.grad(value, layers)]).numpy(), value


def mcul_risk(logits, ruled_out, gamma=0.1):
    """The paper's formula, written out apart from the product's."""
    losses, sizes, classes = -logits.log_softmax(1), ruled_out.sum(1), logits.shape[1]
    every, excluded = losses.sum(1), (losses * ruled_out).sum(1)
    alpha = {c: (sizes == c).sum().double() / (classes - c) ** 2 for c in range(1, classes)}
    return gamma * every[sizes == 0].mean() + sum(
        share / sum(alpha.values())
        * ((1 - gamma) * every - (classes - 1) / c * excluded)[sizes == c].mean()
        for c, share in alpha.items()
    )  # fmt: skip


def log_risk(logits, ruled_out):
    return -(logits.softmax(1) * ~ruled_out).sum(1).log().mean()


@pytest.mark.parametrize(
    ("loss", "risk", "secure"),
    [("unbiased", mcul_risk, False), ("unbiased", mcul_risk, True), ("log", log_risk, False)],
)
def test_one_full_batch_round_is_a_step_down_the_central_gradient(
    tmp_path, unlike, loss, risk, secure
):
    clients = unlike if loss == "unbiased" else unlike[::2]
    recipe = RoundRecipe(rate=1, exact=True).model_dump()
    options = {"rounds": 1, "momentum": 0, "recipe": recipe}
    federation = LocalFederation(tmp_path, clients, loss=loss, secure=secure, **options)
    step = flatten(federation.start) - flatten(federation.run())
    gradient, value = central_gradient(federation.start, Records.concatenate(clients), risk)
    assert np.abs(gradient).max() > 0.1
    assert np.abs(step - gradient).max() < 1e-5
    assert federation.saved.state.rounds[0].loss == pytest.approx(value.item(), abs=1e-5)


@pytest.mark.parametrize("loss", ["log", "unbiased"])
def test_clients_that_are_nothing_alike_learn_one_model(tmp_path, unlike, loss):
    federation = LocalFederation(tmp_path, unlike, loss=loss, secure=False, rounds=10)
    assert accuracy(federation.run()) > 0.85
    assert federation.saved.state.counts == (90, 180, 70)


@pytest.mark.parametrize("loss", ["log", "unbiased"])
def test_the_clients_shares_add_up_to_one(unlike, loss):
    weights = record_weights(sum(count_sizes(client.labels) for client in unlike), loss)
    shares = [weights[client.labels.sizes, 0].sum() for client in unlike]
    assert sum(shares) == pytest.approx(1)
    assert min(shares) > 0


def test_clients_with_one_class_each_learn_to_tell_them_apart(tmp_path, schema):
    clients = [clinic_records(60, 1, classes=(name,)) for name in schema.classes]
    assert accuracy(LocalFederation(tmp_path, clients, secure=False, rounds=20).run()) > 0.8


def test_clients_learn_from_intervals_and_from_randomised_sets(tmp_path):
    exact, other = clinic_records(200, 1), clinic_records(200, 2)
    clients = [
        LocalRows(as_records(release_of(exact), "log"), hides_points=True),
        Records(other.boxes, select_subsets(other.labels, 3.0, Randomness(0))),
    ]
    assert accuracy(LocalFederation(tmp_path, clients, secure=False, rounds=4).run()) > 0.8


def test_a_federation_without_any_label_is_refused(tmp_path, records):
    blank = Records(records.boxes, LabelSets.unlabelled(len(records), 3))
    with pytest.raises(InppError, match="nothing to learn"):
        LocalFederation(tmp_path, [blank], secure=False).run()


def test_features_are_scaled_by_the_schema_alone(schema):
    space = new_model(schema, np.random.default_rng(0)).space
    domain = schema.domain()
    lo, hi = space.place(Boxes(domain.lo, domain.hi))
    widths = (hi - lo)[0, space.is_numeric]
    assert widths.max() < 1.2 * widths.min()
    assert np.abs(hi + lo)[0, space.is_numeric].max() < 0.2 * widths.min()


def test_a_run_from_an_interval_model_keeps_the_class_that_only_a_release_has(tmp_path, study):
    release = release_of(clinic_records(300, 1))
    study.upload(study.join("north"), release)
    trained, _ = next(
        train_jointly([release], study.schema, learner="network", search="none", random_state=0)
    )
    start, released = leading_network(trained), ReleasedRows(study.home, ["north"], "log")
    clients = [clinic_records(80, seed, classes=("asthma", "flu")) for seed in (2, 3)]
    options = {"model": start, "released": released.besides, "start_from": "it"}
    federation = LocalFederation(tmp_path, clients, secure=False, rounds=6, **options)
    assert accuracy(federation.run()) > 0.85  # two classes give 0.7
    assert np.array_equal(federation.saved.first, flatten(start))

    assert len(released.besides([])) == 300
    assert released.besides(["north"]) is None
    members.revoke(study.home, "north")
    assert released.besides([]) is None


@pytest.mark.parametrize("has_releases", [True, False])
def test_a_model_that_is_no_network_is_distilled_into_one_that_answers_alike(has_releases):
    teacher, rng = clinic_bundle("forest").model, np.random.default_rng(0)
    assert leading_network(teacher) is None
    released = as_records(release_of(clinic_records(300, 1)), "log") if has_releases else None
    student = distil(teacher, untrained_model(teacher.space, False, rng, 32), released, rng)
    unseen = clinic_records(300, 50).boxes
    taught, learned = (each.predict_proba(unseen).argmax(axis=1) for each in (teacher, student))
    assert np.mean(taught == learned) > 0.9


def test_a_job_from_boosted_trees_starts_with_a_network_that_is_as_accurate(study, monkeypatch):
    monkeypatch.setattr("inpp.federated.mcul.distillation._STEPS", 150)
    monkeypatch.setattr("inpp.federated.mcul.distillation._POINTS", 4_000)
    study.upload(study.join("north"), release_of(clinic_records(300, 1)))
    model = Start(study.home, study.schema, publish(study, "boosting"), seed=0).distilled()
    assert [member.predictor.kind for member in model.members] == ["network"]
    assert accuracy(model) > accuracy(clinic_bundle("boosting")) - 0.05
