"""The built-in models: from boxes and evidence to an ordinary `Ensemble` of one network."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from inpp.models.bundle.card import FitReport
from inpp.models.ensemble import Ensemble, Member
from inpp.models.examples import Examples
from inpp.models.mcul.batches import FixedInputs, SampledInputs
from inpp.models.mcul.options import FitOptions
from inpp.models.mcul.outcome import fit_module
from inpp.models.mcul.problem import LearningProblem
from inpp.models.mcul.rows import SetRows
from inpp.models.nn.devices import seeded, threads_for
from inpp.models.nn.initial import random_network
from inpp.models.nn.mlp import MLP
from inpp.models.predictors import Network
from inpp.models.progress import Progress
from inpp.models.space import Space
from inpp.models.views import View
from inpp.storage.errors import InputError
from inpp.tables import Schema

_DRAWS = 4
_DROPOUT = 0.1


@dataclass(frozen=True)
class TabularTrainer:
    options: FitOptions
    device: torch.device
    rng: np.random.Generator
    progress: Progress

    def fit(self, rows: SetRows, schema: Schema, *, measured: bool) -> tuple[Ensemble, FitReport]:
        """Train on the ends of measured ranges, or else on points inside the boxes."""
        space = Space.fit(schema, rows.boxes, rows.box_weights, measured=measured)
        examples = _examples(rows, space)
        view = View.of("ends" if measured and examples.has_ranges else "sampled")
        mean, scale = examples.standardiser(view)
        blank = Member(view, {}, mean, scale, Network([], relu=False))
        member, fusion, report = self._train(rows, examples, blank)
        return Ensemble(space, [member], fusion, measured), report

    def fine_tune(self, model: Ensemble, rows: SetRows) -> tuple[Ensemble, FitReport]:
        """Go on from the model's weights. They have seen every set, so a fresh network is what
        finds the setting and the length, and gives the held-out figure."""
        member, fusion, report = self._train(rows, _examples(rows, model.space), model.members[0])
        return replace(model, members=[member], fusion=fusion), report

    def _train(
        self, rows: SetRows, examples: Examples, member: Member
    ) -> tuple[Member, np.ndarray, FitReport]:
        """Train in the view of `member`, going on from its weights if it has any."""
        start = member.predictor
        if not isinstance(start, Network) or start.relu:
            raise InputError("Model 1 was not trained on label sets. Start the job afresh.")
        problem = self._problem(rows, examples, member)
        sizes = [len(member.mean), *self.options.hidden(problem), examples.classes]
        fresh = self._module(random_network(sizes, self.rng))
        given = self._module(start) if start.layers else None
        work = fresh.work(self.options.settings(problem)[0]["batch"])
        with seeded(self.rng, self.device), threads_for(work):
            module, inverse_temperature, factors, report = fit_module(
                fresh, problem, self.options, self.rng, self.progress, member.view.name, given
            )
        assert isinstance(module, MLP)
        (network,), setting = module.networks(), report.views[0].setting
        if len(network.layers) > 1:  # what Mv-IIIE's learner needs to personalise it
            setting = setting | {"hidden": len(network.layers[0][1]), "noise": "close"}
        member = replace(
            member, setting=setting, predictor=network, inverse_temperature=inverse_temperature
        )
        return member, np.diag(factors), report

    def _module(self, network: Network) -> MLP:
        return MLP([network], _DROPOUT).to(self.device)

    def _problem(self, rows: SetRows, examples: Examples, member: Member) -> LearningProblem:
        inputs: FixedInputs
        is_sampled, jitter = member.view.is_sampled, self.options.model == "mlp"
        if is_sampled and (examples.has_width or jitter):
            inputs = SampledInputs(examples, member.mean, self.device, jitter=jitter)
        else:
            values = member.view.apply(examples.lo, examples.hi)
            inputs = FixedInputs((values - member.mean) / member.scale, self.device)
        problem = LearningProblem.of(
            inputs, rows.box_of, rows.log_likelihood, rows.weights, self.options.risk
        )
        return replace(problem, draws=_DRAWS) if is_sampled and examples.has_ranges else problem


def _examples(rows: SetRows, space: Space) -> Examples:
    """Place the boxes as of one class, so that all may be one another's neighbours."""
    classes, codes = rows.log_likelihood.shape[1], np.zeros(len(rows.boxes), np.int64)
    return Examples(space, classes, *space.place(rows.boxes), codes, rows.box_weights)
