"""The neural network."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from inpp.models.bundle.card import Curve
from inpp.models.ensemble import Member, Setting
from inpp.models.examples import Examples
from inpp.models.learners.base import Choice, Learner, Screened
from inpp.models.mviiie.validation import Validation
from inpp.models.nn.devices import generator_from
from inpp.models.nn.initial import random_network, usual_batch, usual_width
from inpp.models.nn.stack import StackConfig, StackedNetwork, train_stack
from inpp.models.predictors import Network
from inpp.models.sampling import NOISES
from inpp.models.views import View

_RATE = 0.012
_DECAY = 0.03
_DROPOUT = 0.1
_SMOOTHING = 0.1  # a point drawn in a box is not always of the box's class
_FINE_TUNING_RATE = 0.6
_EPOCHS = 80
_HARMLESS_EPOCHS = 25  # a table so large that it is seen no more often is not memorised
_STEPS = (400, 8_000)
_MOST_SCREENED_STEPS = 1_200
_PROBE = {"hidden": 96, "steps": 200}
_FOR_GROUPS = {"spread": 1.25, "shaped": 0.8}
_CURVE_POINTS = 30


class NetworkLearner(Learner):
    """Two hidden layers of `hidden` units, trained for `steps` steps at a peak `rate`.

    How long to train is the setting that matters: clean tables want many passes, and noisy ones
    are memorised in a few, and want the sampled view's broad `noise` too. With `plain`, it is the
    paper's network and `epochs` replaces `steps`.
    """

    name = "network"

    def settings(self, search: str, records: int) -> list[Setting]:
        if search == "paper":
            rates = (0.001, 0.01, 0.1)
            return [{"plain": True, "hidden": 100, "epochs": 200, "rate": r} for r in rates]
        longest = int(np.clip(_EPOCHS * records / usual_batch(records), *_STEPS))
        shorter = [min(longest, 2 * _MOST_SCREENED_STEPS) // part for part in (4, 14)]
        if longest * usual_batch(records) <= _HARMLESS_EPOCHS * records:
            shorter = [longest]
        lengths = [longest] if search == "none" else [longest, *shorter]
        return [
            {"hidden": usual_width(records), "steps": steps, "rate": _RATE, "noise": noise}
            for steps, noise in zip(lengths, ("close", "broad", "broad"), strict=False)
        ]

    def probe(self, records: int) -> Setting:
        return super().probe(records) | _PROBE

    def for_groups(self, setting: Setting) -> Setting:
        """Widen the draws: a group's records reach its box's faces, along the class's own shape."""
        return setting | _FOR_GROUPS if setting.get("noise") == "close" else setting

    def handicap(self, setting: Setting) -> float:
        """Doubt a long run, as the shorter one that screens it hides how much it would overfit."""
        return 0.03 if setting.get("steps", 0) > _MOST_SCREENED_STEPS else 0.0

    def screen(
        self, validation: Validation, views: Sequence[View], settings: Sequence[Setting]
    ) -> Iterator[Screened]:
        pool, folds = validation.pool, validation.folds
        records = pool[folds[0].train].records
        configs = [_config(setting, records) for setting in settings]
        configs = [
            r if r.plain else replace(r, steps=min(r.steps, _MOST_SCREENED_STEPS)) for r in configs
        ]
        self._expect(len(views) * len(folds) * sum(config.steps for config in configs))
        for setting, config in zip(settings, configs, strict=True):
            nets = [
                self._new_network(pool, f.train, view, setting) for view in views for f in folds
            ]
            trained = iter(self._train(pool, nets, [config] * len(nets), setting)[0])
            for view in views:
                parts = [next(trained).probabilities(f.test.lo, f.test.hi) for f in folds]
                yield view, setting, np.concatenate(parts)

    def fit(self, examples: Examples, choices: Sequence[Choice]) -> list[Member]:
        rows = np.arange(len(examples))
        nets = [self._new_network(examples, rows, view, setting) for view, setting in choices]
        return self._fit_networks(examples, nets, [setting for _, setting in choices], 1.0)

    def fine_tune(self, examples: Examples, members: Sequence[Member]) -> list[Member]:
        """Go on from the members' weights, at a lower rate."""
        rows = np.arange(len(examples))
        nets = [
            StackedNetwork(member.view, rows, member.mean, member.scale, member.predictor)
            for member in members
            if isinstance(member.predictor, Network)
        ]
        # A network that was trained federated has no setting of ours but its width.
        (usual,) = self.settings("none", examples.records)
        settings = [m.setting if "rate" in m.setting else usual | m.setting for m in members]
        return self._fit_networks(examples, nets, settings, _FINE_TUNING_RATE)

    def _fit_networks(
        self,
        examples: Examples,
        nets: list[StackedNetwork],
        settings: list[Setting],
        rate_factor: float,
    ) -> list[Member]:
        configs = [_config(setting, examples.records) for setting in settings]
        configs = [replace(config, rate=rate_factor * config.rate) for config in configs]
        self._expect(sum(config.steps for config in configs))
        members, losses = self._train(examples, nets, configs, {})
        names = [net.view.name for net in nets]
        for name, config, loss in zip(names, configs, losses, strict=True):
            length = f", {config.steps} steps" if names.count(name) > 1 else ""
            parts = np.array_split(loss, min(_CURVE_POINTS, len(loss)))
            self._context.curves.append(
                Curve(
                    name=name + length,
                    x_label="step",
                    y_label="training loss",
                    x=np.cumsum([len(part) for part in parts]).tolist(),
                    y=np.nan_to_num([part.mean() for part in parts]).tolist(),
                )
            )
        return [replace(m, setting=setting) for m, setting in zip(members, settings, strict=True)]

    def _new_network(
        self, examples: Examples, rows: np.ndarray, view: View, setting: Setting
    ) -> StackedNetwork:
        mean, scale = examples[rows].standardiser(view)
        sizes = (len(mean), setting["hidden"], setting["hidden"], examples.classes)
        start = random_network(sizes, self._context.rng, relu=setting.get("plain", False))
        return StackedNetwork(view, rows, mean, scale, start)

    def _train(
        self,
        examples: Examples,
        nets: list[StackedNetwork],
        configs: list[StackConfig],
        setting: Setting,
    ) -> tuple[list[Member], list[np.ndarray]]:
        """Train the networks that share a shape and a config as one stack."""
        alike: dict[object, list[int]] = {}
        for number, (net, config) in enumerate(zip(nets, configs, strict=True)):
            alike.setdefault((net.start.layers[0][0].shape, config), []).append(number)

        device, members = self._context.device, {}
        losses: dict[int, np.ndarray] = {}
        generator = generator_from(self._context.rng, device)
        for numbers in alike.values():
            together, config = [nets[number] for number in numbers], configs[numbers[0]]
            if examples.chances is not None:  # soft labels have no noise to be memorised
                config = replace(config, dropout=0, smoothing=0)
            stack, history = train_stack(
                examples, together, config, device, generator, self._advance
            )
            for number, net, network in zip(numbers, together, stack.networks(), strict=True):
                members[number] = Member(net.view, setting, net.mean, net.scale, network)
            losses |= dict(zip(numbers, history.cpu().numpy().T, strict=True))
        return [members[n] for n in range(len(nets))], [losses[n] for n in range(len(nets))]

    def _expect(self, steps: int) -> None:
        self._steps_done, self._steps_due = 0, steps

    def _advance(self, steps: int) -> None:
        self._steps_done += steps
        self._context.progress(self._steps_done / self._steps_due)


def _config(setting: Setting, records: int) -> StackConfig:
    if setting.get("plain"):
        steps = setting["epochs"] * math.ceil(records / 200)
        return StackConfig(steps, min(200, records), setting["rate"], 1e-4, dropout=0.2, plain=True)
    return StackConfig(
        setting["steps"],
        usual_batch(records),
        setting["rate"],
        _DECAY,
        _DROPOUT,
        noise=NOISES[setting["noise"]]._replace(
            **{n: setting[n] for n in _FOR_GROUPS if n in setting}
        ),
        smoothing=_SMOOTHING,
    )
