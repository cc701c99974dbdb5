"""Teaching a network to answer as another model does, so that a run can go on from any model."""

from dataclasses import replace
from itertools import count

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from inpp.federated.client.batches import LocalBatches, LocalRows
from inpp.federated.network import network_of
from inpp.models.ensemble import Ensemble
from inpp.models.nn.devices import generator_from, threads_for
from inpp.models.nn.mlp import MLP
from inpp.models.nn.optimisers import Adam, one_cycle
from inpp.models.nn.training import Trainer
from inpp.tables import LabelSets, Records

_POINTS = 40_000
_STEPS = 1_200
_BATCH = 256
_RATE = 0.01
_DECAY = 0.03


def distil(
    teacher: Ensemble, student: Ensemble, released: Records | None, rng: np.random.Generator
) -> Ensemble:
    """Train `student`, a network in the teacher's space, on the teacher's probabilities.

    Those are taken inside the `released` boxes, or if none is left, anywhere in the schema.
    """
    schema = teacher.space.schema
    records = released or Records(schema.domain(), LabelSets.unlabelled(1, len(schema.classes)))
    records = records[rng.permutation(len(records))[:_POINTS]]
    generator = generator_from(rng)
    local = LocalRows(records, hides_points=not (released and teacher.measured))
    guesses = records.labels.log_likelihood().argmax(axis=1)
    rows = torch.arange(_POINTS) % len(records)
    lo, hi = (end.numpy() for end in LocalBatches(local, student, guesses, generator).draw(rows))
    (member,) = student.members
    inputs = torch.tensor(member.inputs(lo, hi), dtype=torch.float32)
    targets = torch.tensor(teacher.outcome_placed(lo, hi), dtype=torch.float32)

    network = MLP([network_of(student)])
    picks = (torch.randint(_POINTS, (_BATCH,), generator=generator) for _ in count())
    batches = ((inputs[picked], targets[picked]) for picked in picks)
    with threads_for(network.work(_BATCH)):
        Trainer(network, Adam(network, _DECAY)).train(
            batches, cross_entropy, one_cycle(_STEPS, _RATE)
        )
    return replace(student, members=[replace(member, predictor=network.networks()[0])])
