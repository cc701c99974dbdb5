import numpy as np
import pytest
import torch

from inpp.models import MCULClassifier, log_loss, mcul_risk
from inpp.models.examples import Examples
from inpp.models.mcul.batches import SampledInputs
from inpp.models.mcul.losses import cross_entropy
from inpp.models.mcul.methods import Risk
from inpp.models.mcul.problem import LearningProblem
from inpp.models.mcul.propagation import Propagation
from inpp.models.nn.initial import random_network
from inpp.models.nn.mlp import MLP
from inpp.models.nn.optimisers import Adam, Step
from inpp.models.nn.training import Trainer
from inpp.models.space import Space
from inpp.tables import LabelSets
from tests.support.tables import clinic_records, clinic_schema

# It holds no data, so a stray CPU tensor or an `.item()` raises.
META = torch.device("meta")


def test_the_risk_functions_stay_on_the_device():
    logits = torch.empty(8, 4, device=META)
    assert mcul_risk(logits, logits > 0, alpha=[1, 2, 3], absolute=True).device == META
    assert log_loss(logits, logits).device == META


@pytest.mark.parametrize("use", ["gamma", "self-training", "propagation"])
def test_training_steps_stay_on_the_device(use):
    boxes, weights = clinic_records(30).boxes, np.ones(30)
    space = Space.fit(clinic_schema(), boxes, weights, measured=False)
    examples = Examples(space, 3, *space.place(boxes), np.zeros(30, int), weights)
    inputs = SampledInputs(examples, np.zeros(boxes.features, np.float32), META, jitter=True)
    labels = LabelSets.exact(np.arange(120) % 4 - 1, 3).log_likelihood()
    risk = Risk(cross_entropy, 0.1, None, absolute=True) if use == "gamma" else None
    problem = LearningProblem.of(inputs, np.arange(120) // 4, labels, np.ones(120), risk)
    method = problem.method(use, Propagation(inputs.points, weights, np.arange(30), seed=0))

    network = MLP([random_network([boxes.features, 8, 3], np.random.default_rng(0))], 0.1).to(META)
    trainer, batch = Trainer(network, Adam(network, 0.1), memory=0.1), method.draw(network, 16)
    assert trainer.train(iter([batch]), method.loss, [Step(0.1)]).device == META
    assert {parameter.device for parameter in trainer.average.parameters()} == {META}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("model", ["mlp", torch.nn.Linear(2, 3)], ids=["mlp", "module"])
@pytest.mark.parametrize("loss", ["log", "unbiased"])
def test_a_gpu_trains_it(model, loss):
    y = np.arange(600) % 3
    x = np.random.default_rng(0).normal(np.array([[-4, 0], [4, 0], [0, 6]])[y])
    options = {"loss": loss, "settings": {"rate": 0.02}, "device": "cuda", "random_state": 0}
    fitted = MCULClassifier(model, **options).fit(x, np.where(np.arange(600) < 400, y, np.nan))
    assert fitted.report_.device == "cuda"
    assert fitted.score(x, y) > 0.95
