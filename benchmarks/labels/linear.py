"""The MCUL paper's linear models beside PC, Fwd, GA and ordinary labels.

Each method's trials and rates train as one stack, on the library's risk functions.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.harness import arguments, print_table, run_all, spread
from benchmarks.labels.baselines import forward_correction, gradient_ascent, pairwise_comparison
from benchmarks.labels.protocol import TABLES, UNLABELLED, Split, read_table, split
from inpp.models.mcul.evidence import Evidence
from inpp.models.mcul.losses import GAMMA, cross_entropy, record_risks, risk_weights, size_counts
from inpp.tables import LabelSets

RATES = (1e-1, 1e-2, 1e-3, 1e-4)
STEPS, BATCH, DECAY = 5_000, 100, 1e-4
BASELINES = {"PC": pairwise_comparison, "Fwd": forward_correction, "GA": gradient_ascent}
PAPER = {
    0: {
        "PC": (63.0, 9.2, 74.1, 41.8),
        "Fwd": (77.9, 9.4, 77.5, 46.2),
        "GA": (15.0, 4.7, 38.3, 14.2),
        "MCL": (84.3, 45.8, 82.1, 82.3),
    },
    UNLABELLED: {"MCL (γ = 0)": (11.4, 5.3, 21.1, 9.7), "MCUL": (28.0, 8.4, 51.4, 26.2)},
}

Loss = Callable[..., torch.Tensor]


def risk_factors(ruled_out: torch.Tensor, training: torch.Tensor, gamma: float) -> torch.Tensor:
    """(rows, K): what each class's loss counts in a batch's estimate of the risk on `training`.

    The risk is linear in the losses, so these are its gradient. A batch has `BATCH` rows that
    stand for all the labelled ones, and as many for the unlabelled.
    """
    counts = size_counts(ruled_out[training])
    losses = torch.zeros(ruled_out.shape, requires_grad=True)
    risks = record_risks(losses, ruled_out, risk_weights(counts, gamma=gamma))
    stands_for = torch.where(ruled_out.any(dim=1), counts[1:].sum(), counts[0]) / BATCH
    return torch.autograd.grad(risks, losses, stands_for)[0]


def unbiased(logits: torch.Tensor, factors: torch.Tensor) -> torch.Tensor:
    return (factors * cross_entropy(logits)).sum(dim=(-2, -1))


def accuracies(trials: list[Split], sets: list[LabelSets], method: Loss | float) -> np.ndarray:
    """Each trial's test accuracy, at the rate with the best accuracy estimated from its
    validation sets. `method` is a baseline, or γ."""
    x, y_test = torch.tensor(np.stack([t.x for t in trials])), trials[0].y_test
    mean, scale = x[0].mean(dim=0), x[0].std(dim=0) + 1e-6
    x, x_test = (x - mean) / scale, (torch.tensor(trials[0].x_test) - mean) / scale
    ruled_out = torch.tensor(np.stack([s.ruled_out for s in sets]))
    has_set = ruled_out[0].any(dim=1)  # the same rows in every trial
    labelled, unlabelled = has_set.nonzero()[:, 0], (~has_set).nonzero()[:, 0]
    training, validation = labelled.tensor_split([round(0.9 * len(labelled))])
    pools, targets, loss = [training], ruled_out, method
    if method is gradient_ascent:
        loss = partial(method, shares=ruled_out[:, None, training].float().mean(2, keepdim=True))
    if not callable(loss):
        pools += [unlabelled] * bool(loss and len(unlabelled))
        targets = torch.stack([risk_factors(trial, torch.cat(pools), loss) for trial in ruled_out])
        loss = unbiased

    torch.set_flush_denormal(True)  # the highest rate saturates, and subnormal numbers are slow
    torch.manual_seed(0)
    classes, bound = sets[0].classes, x.shape[2] ** -0.5
    shapes = [(len(trials), rows, classes) for rows in (x.shape[2], 1)]
    models = [
        [torch.empty(s).uniform_(-bound, bound).requires_grad_() for s in shapes] for _ in RATES
    ]
    groups = [{"params": model, "lr": rate} for model, rate in zip(models, RATES, strict=True)]
    optimiser = torch.optim.Adam(groups, weight_decay=DECAY, fused=True)

    def logits(inputs: torch.Tensor) -> torch.Tensor:
        """(trials, rates, rows, classes)"""
        weight, bias = (torch.cat(parts, dim=2) for parts in zip(*models, strict=True))
        stacked = torch.baddbmm(bias, inputs, weight)
        return stacked.unflatten(2, (len(RATES), classes)).transpose(1, 2).contiguous()

    for _ in range(STEPS):
        rows = torch.cat([pool[torch.randint(len(pool), (BATCH,))] for pool in pools])
        optimiser.zero_grad()
        inputs, batch = x.index_select(1, rows), targets.index_select(1, rows)
        loss(logits(inputs), batch[:, None]).sum().backward()
        optimiser.step()

    results, rows = [], validation.numpy()
    unseen = x[:, validation], x_test.expand(len(trials), -1, -1)
    guesses = (logits(inputs).argmax(dim=3).numpy() for inputs in unseen)
    for trial_sets, on_validation, on_test in zip(sets, *guesses, strict=True):
        evidence = Evidence.of(rows, trial_sets[rows].log_likelihood(), np.ones(len(rows)))
        best = np.argmax([evidence.accuracy(guess).value for guess in on_validation])
        results.append(np.mean(on_test[best] == y_test))
    return np.array(results)


def one_table(folder: Path, name: str, unlabelled: float, seeds: int) -> dict[str, np.ndarray]:
    table = read_table(folder, name)
    trials = [split(*table, seed) for seed in range(seeds)]
    several = [trial.sets(seed, unlabelled) for seed, trial in enumerate(trials)]
    methods: dict[str, tuple[list[LabelSets], Loss | float]]
    if unlabelled:
        methods = {"MCL (γ = 0)": (several, 0.0), "MCUL": (several, GAMMA)}
    else:
        single = [trial.sets(seed, size=1) for seed, trial in enumerate(trials)]
        methods = {title: (single, loss) for title, loss in BASELINES.items()}
        methods["MCL"] = (several, 0.0)
        methods["Ordinary labels"] = ([trial.labels() for trial in trials], 0.0)
    results = {title: accuracies(trials, *method) for title, method in methods.items()}
    print(name, unlabelled, {title: spread(r) for title, r in results.items()}, file=sys.stderr)
    return results


def main() -> None:
    options = arguments(__doc__, seeds=5).parse_args()
    for unlabelled, paper in PAPER.items():
        cases = [(options.data, name, unlabelled, options.seeds) for name in TABLES]
        runs = run_all(one_table, cases, options.jobs)
        rows = [(title, *(spread(run[title]) for run in runs)) for title in runs[0]]
        rows += [(f"The paper's {title}", *figures) for title, figures in paper.items()]
        print_table((f"{unlabelled:.0%} unlabelled", *TABLES), rows)


if __name__ == "__main__":
    main()
