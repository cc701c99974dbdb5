import copy
import subprocess
import sys
from itertools import repeat

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy

from inpp.models.examples import Examples
from inpp.models.nn.initial import random_network
from inpp.models.nn.mlp import MLP
from inpp.models.nn.optimisers import Adam, one_cycle
from inpp.models.nn.stack import StackConfig, StackedNetwork, StackSampler, train_stack
from inpp.models.nn.training import Trainer
from inpp.models.sampling import NOISES
from inpp.models.space import Space
from inpp.models.views import View
from tests.support.tables import clinic_records, clinic_schema, release_of


@pytest.fixture
def examples():
    groups = release_of(clinic_records(300)).finest()
    space = Space.fit(clinic_schema(), groups.boxes, groups.counts, measured=False)
    return Examples(space, 3, *space.place(groups.boxes), groups.labels.codes, groups.counts * 1.0)


def network_of(examples, view, rows):
    start = random_network([8, 16, 16, 3], np.random.default_rng(0))
    return StackedNetwork(View.of(view), rows, *examples.standardiser(View.of(view)), start)


@pytest.mark.parametrize("relu", [False, True])
def test_networks_as_arrays_give_what_torch_computes(relu):
    rng, x = np.random.default_rng(0), torch.randn(2, 9, 8)
    networks = [random_network([8, 16, 16, 3], rng, relu=relu) for _ in x]
    stack = MLP(networks, dropout=0.5).eval()
    expected = stack(x).softmax(dim=2).detach().numpy()
    for given, taken, inputs, shares in zip(networks, stack.networks(), x, expected, strict=True):
        np.testing.assert_allclose(given.probabilities(inputs.numpy()), shares, atol=1e-6)
        np.testing.assert_allclose(taken.probabilities(inputs.numpy()), shares, atol=1e-6)
        np.testing.assert_allclose(MLP([given])(inputs).softmax(1).detach(), shares, atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "steps"), [(torch.optim.AdamW, 70), (torch.optim.Adam, 70), (torch.optim.AdamW, 3)]
)
def test_the_loop_ends_where_torchs_own_optimiser_and_schedule_do(kind, steps):
    torch.manual_seed(0)
    x, y = torch.randn(32, 4), torch.randint(3, (32,))
    ours = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 3))
    ours[0].bias.requires_grad = False
    ours.unused = nn.Parameter(torch.ones(2))
    theirs = copy.deepcopy(ours)
    optimiser = kind(theirs.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.05, steps, pct_start=0.15)
    for _ in range(steps):
        optimiser.zero_grad()
        cross_entropy(theirs(x), y).backward()
        optimiser.step()
        schedule.step()

    trainer = Trainer(ours, Adam(ours, 0.1, decoupled=kind is torch.optim.AdamW))
    for part in (slice(2), slice(2, None)):
        trainer.train(repeat((x, y)), cross_entropy, one_cycle(steps, 0.05)[part])
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_training_does_not_load_torchs_compiler():
    script = """
import sys, numpy, torch
from inpp.models.nn import initial, mlp, optimisers, training
network = mlp.MLP([initial.random_network([2, 2], numpy.random.default_rng())])
training.Trainer(network, optimisers.Adam(network, 0)).train(
    iter([(torch.eye(2), torch.eye(2))]), torch.nn.functional.mse_loss, [optimisers.Step(1)]
)
print("torch._dynamo" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"False"]


@pytest.mark.parametrize("plain", [False, True])
def test_a_stack_keeps_every_tensor_on_its_device_and_reads_none_back(examples, plain):
    """The meta device holds no data, so a stray CPU tensor or an `.item()` raises."""
    meta, rows = torch.device("meta"), np.arange(len(examples))
    nets = [network_of(examples, view, rows) for view in ("mom", "sampled")]
    config = StackConfig(20, 8, 0.01, 0.1, 0.1, plain)
    stack, losses = train_stack(examples, nets, config, meta, None, lambda steps: None)
    assert (losses.device, losses.shape) == (meta, (20, 2))
    assert all(part.grad.device == meta for part in stack.parameters())


def test_each_network_of_a_stack_draws_its_own_rows_by_their_weight(examples):
    codes = examples.codes
    examples.weights[:] = np.where(codes == 0, 3, 1) / np.bincount(codes)[codes]
    net = network_of(examples, "mom", np.flatnonzero(codes < 2))
    _, drawn = StackSampler(examples, [net], torch.device("cpu")).take(
        20_000, NOISES["close"], torch.Generator().manual_seed(0)
    )
    assert np.bincount(drawn[0], minlength=3) / 20_000 == pytest.approx([0.75, 0.25, 0], abs=0.01)
