"""One private step of the network on LETTER's training rows, beside Opacus (pip install opacus)."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from opacus import PrivacyEngine
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.harness import arguments, print_table, split_files, trial_inputs
from inpp.federated.private.model import HIDDEN_SCALE, PrivateModel
from inpp.federated.private.sums import PERSON, PrivateRows, sensitivity, sum_before_noise
from inpp.privacy.noise.gaussian import DrawnAhead, Gaussian
from inpp.tables import Records

_NOISE = 10.0  # in people; about that of a round at ε = 3
_REPEATS = 15
_WAIT_SECONDS = 0.3  # less than a round of secure aggregation takes


class Network(nn.Module):
    """The private network, with the weights of `model`."""

    def __init__(self, model: PrivateModel) -> None:
        super().__init__()
        self.first = nn.Linear(len(model.first) - 1, model.first.shape[1])
        self.second = nn.Linear(*model.second.shape, bias=False)
        weights = model.first[:-1].T, model.first[-1], model.second.T
        for parameter, weight in zip(self.parameters(), weights, strict=True):
            parameter.data = torch.tensor(weight.copy(), dtype=torch.float32)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        units, direct = self.first(x).tensor_split([self.second.in_features], dim=1)
        return direct + self.second(HIDDEN_SCALE * (units.abs() - 1))


def opacus_step(
    rows: PrivateRows, model: PrivateModel, noise: float, **options: object
) -> Callable[[], np.ndarray]:
    """Of the same network, in single precision. It gives the sum of clipped gradients."""
    x = torch.tensor(model.standardise(rows.inputs), dtype=torch.float32)
    y, network = torch.tensor(rows.evidence.argmax(1)), Network(model)
    network, optimiser, *made = PrivacyEngine().make_private(
        module=network,
        optimizer=torch.optim.SGD(network.parameters(), lr=0),
        criterion=nn.CrossEntropyLoss(),
        data_loader=DataLoader(TensorDataset(x, y), len(x)),
        noise_multiplier=noise,
        max_grad_norm=1,
        poisson_sampling=False,
        **options,
    )
    loss = made[0] if len(made) > 1 else nn.CrossEntropyLoss()

    def step() -> np.ndarray:
        optimiser.zero_grad()
        loss(network(x), y).backward()
        optimiser.step()
        parts = (parameter.grad.t() for parameter in network.parameters())
        return len(x) * torch.cat([part.ravel() for part in parts]).numpy()

    return step


def milliseconds(step: Callable[[], object]) -> float:
    """The median, in the CPU time of the thread that answers. A node waits between its steps."""
    times = []
    for _ in range(_REPEATS):
        time.sleep(_WAIT_SECONDS)
        started = time.thread_time()
        step()
        times.append(time.thread_time() - started)
    return 1_000 * float(np.median(times))


def main() -> None:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        train, test = split_files(arguments(__doc__).parse_args().data, "letter", Path(folder))
        inputs = trial_inputs(train, 0, test=test)
    rows = PrivateRows.of(inputs.schema, Records.concatenate([*inputs.owners.values()]))
    model = PrivateModel.new(inputs.schema, "network", rng := np.random.default_rng(0))
    model = model.with_parameters(rng.normal(0, 0.2, size := len(model.parameters)))
    noise = Gaussian.costing(1 / (2 * _NOISE**2), sensitivity(size))
    ahead = DrawnAhead(noise, size)

    def exact() -> np.ndarray:
        return sum_before_noise("gradient", rows, model)

    np.testing.assert_allclose(exact() / PERSON, opacus_step(rows, model, 0)(), atol=0.01)
    steps = {
        "inpp": lambda: ahead.add(exact()),
        "inpp, with the drawing of its noise": lambda: noise.add(exact()),
        "Opacus": opacus_step(rows, model, _NOISE),
        "Opacus, ghost clipping": opacus_step(rows, model, _NOISE, grad_sample_mode="ghost"),
    }
    times = {name: milliseconds(step) for name, step in steps.items()}
    print(f"{len(rows.weights):,} rows, {size:,} parameters\n")
    table = ((name, f"{ms:.0f}", f"{ms / times['inpp']:.1f}") for name, ms in times.items())
    print_table(("Step", "CPU ms", "Against inpp"), table)


if __name__ == "__main__":
    main()
