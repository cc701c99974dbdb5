"""Temperature scaling, without a row at the server and with no figure that a round lacks.

A round already sums the loss of the model that it is sent on the rows kept aside. So late in a run
the server holds the weights still for three rounds, the probes, and sends them at three
temperatures. The parabola through the three losses gives the best one. The last round is sent at
that one, so that clients can fit the intercepts to it. A node that knows nothing of this fits none.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inpp.federated.mcul.regularisation import count_aside, is_clean, regularisation_after
from inpp.models.bundle.federation import RoundReport

_FEWEST_ROUNDS = 10
_PROBES = 3
_LAST_SHARE = 0.15  # of the rounds; they follow the probes, and train on every row
_RATIO = 0.6  # between the inverse temperatures of neighbouring probes
# The less decay a network trained with, the more it is too sure: decays, and the usual answers.
_PRIOR = ((0.3, 5.0), (0.75, 0.92))
_PRIOR_SPREAD = 0.2  # of the inverse temperature's logarithm
_TRUST = 0.5  # what a row counts for: some share a box, and the weights move on after the probes


@dataclass(frozen=True)
class TemperatureSearch:
    """What the next round does for it, when some of the `rounds` on `rows` rows are `done`."""

    done: Sequence[RoundReport]
    rounds: int
    rows: int

    @property
    def keeps_rows_aside(self) -> bool:
        return self._is_possible and len(self._probes) < _PROBES

    @property
    def holds_weights(self) -> bool:
        """Whether the round's update is dropped. That of the last probe is used."""
        return self._is_probing and len(self._probes) < _PROBES - 1

    @property
    def steps(self) -> tuple[int, int]:
        """The round's number and the last round's, counting only those that move the weights."""
        held = (_PROBES - 1) * self._is_possible
        return len(self.done) + 1 - min(len(self._probes), held), self.rounds - held

    @property
    def fits_intercepts(self) -> bool:
        """Whether the round fits them.

        Its update is then taken without momentum, which overshoots.
        """
        return len(self.done) + 1 == self.rounds and self.inverse_temperature is not None

    @property
    def to_send(self) -> float:
        """The round's inverse temperature. The probes try 1, then lower, then the better way."""
        if self.fits_intercepts:
            return self.inverse_temperature or 1.0
        if not self._is_probing or not self._probes:
            return 1.0
        if len(self._probes) == 1:
            return _RATIO
        at_one, lower = self._losses
        return _RATIO**2 if lower < at_one else 1 / _RATIO

    @property
    def inverse_temperature(self) -> float | None:
        """The best, or None if it was not measured.

        Few rows say little, so it is the mode of a posterior whose prior follows the decay.
        """
        probes = self._probes
        # Without one of the clients, a round's loss lacks that client's share.
        if len(probes) < _PROBES or len({probe.clients for probe in probes}) > 1:
            return None
        tried = np.log([probe.inverse_temperature for probe in probes])
        decay, _ = regularisation_after([r.unexplained for r in self.done], self.rows, self.rounds)
        usual = np.interp(np.log(decay), *np.log(_PRIOR))
        costs = _TRUST * count_aside(self.rows) * np.array(self._losses)
        costs += ((tried - usual) / _PRIOR_SPREAD) ** 2 / 2
        places = np.linspace(tried.min() + np.log(_RATIO), tried.max() - np.log(_RATIO), 201)
        return float(np.exp(places[np.polyval(np.polyfit(tried, costs, 2), places).argmin()]))

    @property
    def _before_probes(self) -> int:
        return self.rounds - _PROBES - round(_LAST_SHARE * self.rounds)

    @property
    def _is_possible(self) -> bool:
        """Whether the run can calibrate.

        Once a round has trained on every row, none is left to calibrate on. A clean table gains
        from every row and round, and would lose more in accuracy than its probabilities gain.
        """
        so_far = self.done[: self._before_probes + _PROBES]
        if is_clean([each.unexplained for each in so_far], self.rows):
            return False
        return self.rounds >= _FEWEST_ROUNDS and all(r.loss_aside is not None for r in so_far)

    @property
    def _is_probing(self) -> bool:
        return self.keeps_rows_aside and len(self.done) >= self._before_probes

    @property
    def _probes(self) -> Sequence[RoundReport]:
        return self.done[self._before_probes :][:_PROBES] if self._is_possible else ()

    @property
    def _losses(self) -> list[float]:
        return [probe.loss_aside or 0.0 for probe in self._probes]
