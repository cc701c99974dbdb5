"""The one network that a federation trains, and its parameters as a flat vector."""

from dataclasses import replace

import numpy as np

from inpp.models.ensemble import Ensemble, Member
from inpp.models.nn.initial import random_network
from inpp.models.predictors import Network
from inpp.models.space import Space
from inpp.models.views import View
from inpp.tables import Schema
from inpp.tables.geometry import even_axis

HIDDEN = 256
_SPAN = 10.0  # of a whole column; rows fill only part of it, and end up with a spread near 1


def public_space(schema: Schema) -> Space:
    """Make coordinates from the schema alone, since nobody may pool the rows' moments."""
    axes = [even_axis(column)[1] for column, _ in schema.numeric()]
    positions = [_SPAN * (places / places[-1] - 0.5) for places in axes]
    return Space.of(schema, positions, np.ones(schema.features))


def new_model(schema: Schema, rng: np.random.Generator, hidden: int = HIDDEN) -> Ensemble:
    """Make an untrained network. It reads widths only if the study has measured ranges."""
    measured = any(column.kind == "interval" for column in schema.columns)
    return untrained_model(public_space(schema), measured, rng, hidden)


def untrained_model(
    space: Space, measured: bool, rng: np.random.Generator, hidden: int = HIDDEN
) -> Ensemble:
    view = View.of("ends" if measured else "midpoint")
    inputs, classes = len(view.weights) * space.schema.features, len(space.schema.classes)
    network = random_network((inputs, hidden, hidden, classes), rng, gain=3**0.5)
    mean, scale = np.zeros(inputs, np.float32), np.ones(inputs, np.float32)
    member = Member(view, {"hidden": hidden}, mean, scale, network)
    return Ensemble(space, [member], np.eye(classes), measured)


def leading_network(model: Ensemble) -> Ensemble | None:
    """Return the member that weighs most, as a model by itself, if it is a network."""
    leader = model.members[int(model.shares.argmax())]
    if model.link or not isinstance(leader.predictor, Network):
        return None
    alone = replace(model, members=[leader], fusion=np.eye(model.fusion.shape[1]))
    return with_inverse_temperature(alone, 1.0)


def with_inverse_temperature(model: Ensemble, value: float) -> Ensemble:
    (member,) = model.members
    return replace(model, members=[replace(member, inverse_temperature=value)])


def network_of(model: Ensemble) -> Network:
    (member,) = model.members
    if not isinstance(member.predictor, Network):
        raise ValueError("the model is not a network")
    return member.predictor


def flatten(model: Ensemble) -> np.ndarray:
    """Return each layer's weights and then its biases, as float32."""
    parts = [part.ravel() for layer in network_of(model).layers for part in layer]
    return np.concatenate(parts, dtype=np.float32)


def with_parameters(model: Ensemble, vector: np.ndarray) -> Ensemble:
    network, layers, start = network_of(model), [], 0
    for weight, bias in network.layers:
        middle, end = start + weight.size, start + weight.size + bias.size
        layers.append((vector[start:middle].reshape(weight.shape), vector[middle:end]))
        start = end
    member = replace(model.members[0], predictor=replace(network, layers=layers))
    return replace(model, members=[member])
