"""Calibrating a private run's model of a time or a measurement, on the server.

Clipping leaves the chances of single ranges far off. So the model keeps only its score, and a
noisy tally of that score and of the outcome gives the link.
"""

import numpy as np
from scipy.special import expit

from inpp.federated.private.model import PrivateModel
from inpp.federated.private.sums import SCORE_CELLS, read_outcome_tally
from inpp.models.ensemble import Ensemble
from inpp.models.evaluation.calibration import fit_to_counts
from inpp.models.tallies.answers import Measured
from inpp.models.tallies.ordered import Scored, people_in_cells, with_link
from inpp.tables import Schema
from inpp.tables.tallies.outcome_cells import OutcomeCells

_USUAL_SLOPE, _DOUBT = 0.5, (0.8, 3.0)
_ABOVE_NOISE = 2  # standard deviations; a cell with fewer people may well be empty


def linked(model: PrivateModel, schema: Schema, total: np.ndarray, noise: float) -> Ensemble | None:
    """Give the calibrated model, or None if the `noise` hides every cell of the summed tally."""
    assert schema.axis
    cells = OutcomeCells(schema.axis)
    (tally, in_tally), (histogram, in_histogram) = read_outcome_tally(total, noise)
    is_seen = tally.sum(axis=0) > max(_ABOVE_NOISE * np.sqrt(2) * in_tally, 0.5)
    if not is_seen.any():
        return None
    scores, seen = (np.arange(SCORE_CELLS) - SCORE_CELLS / 2 + 0.5)[is_seen], tally[:, is_seen]
    slope, shift = fit_to_counts(
        lambda slope, shift: expit(slope * scores + shift),
        seen,
        in_tally,
        usual_slope=_USUAL_SLOPE,
        doubt=_DOUBT,
    )
    totals = Measured(tally.sum(axis=1), np.array(SCORE_CELLS * in_tally**2))
    people = people_in_cells(cells, Measured(histogram, np.array(in_histogram**2)), totals)
    scored = Scored(scores, expit(slope * scores + shift), seen.sum(axis=0))
    return with_link(model.as_score(schema).as_ensemble(schema), cells, people, scored)
