"""The server's side of a pooled regression: one sum of moments, and then Newton steps."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from inpp.federated.plan import RegressionTerms, RunPlan
from inpp.federated.regression import sums as totals
from inpp.federated.regression.design import Design, count_coefficients
from inpp.federated.regression.reporting import report_fit
from inpp.federated.regression.terms import design_for, separation, without_aliases
from inpp.federated.server.checkpoint import Checkpoint
from inpp.models.bundle.federation import Federation, FederationReport
from inpp.models.ensemble import Ensemble
from inpp.storage.errors import InppError
from inpp.tables import Schema

if TYPE_CHECKING:
    from inpp.federated.server.sums import Sums

_CONVERGED = 1e-4  # a step's length, in standard errors
_CERTAIN = 1e-4  # what rows weigh whose class is beyond doubt, as a share of what they did at first
_OVERSHOT = 1e-6  # a fall in the log-likelihood, for each row, that is more than rounding


class RegressionRun:
    """`on_cohort` hears the run and its clients before anything is asked of them, and may refuse.

    The checkpoint's `parameters` are the best so far, and its `velocity` the step to try next.
    """

    def __init__(
        self,
        settings: Federation,
        schema: Schema,
        saved: Checkpoint,
        on_cohort: Callable[[str, tuple[str, ...]], None] = lambda run, clients: None,
    ) -> None:
        self._settings, self._schema, self._on_cohort = settings, schema, on_cohort
        self._saved, self._kept = saved, saved.arrays

    def plan(self, job: int) -> RunPlan:
        settings, schema, state = self._settings, self._schema, self._saved.state
        most = count_coefficients(schema, settings.leave_out)
        sizes = totals.size_of_moments(schema), totals.size_of_derivatives(most, clustered=True)
        return RunPlan(
            run=state.run,
            job=job,
            schema_hash=schema.hash,
            loss="log",
            secure=settings.secure,
            rounds=settings.rounds,
            local_epochs=1,
            parameters=max(sizes),
            regression=RegressionTerms(clients=state.cohort, leave_out=settings.leave_out),
        )

    @property
    def is_done(self) -> bool:
        return "information" in self._kept

    def go_on(self, sums: "Sums") -> None:
        saved = self._saved
        self._on_cohort(saved.state.run, saved.state.cohort)
        while "moments" not in self._kept:
            size = totals.size_of_moments(self._schema)
            if added := sums.add("moments", {}, size, "summing the moments", 0):
                self._kept["moments"] = added.total
                self._start()
                saved.save()
        while not self.is_done:
            number, design = len(saved.state.rounds) + 1, self._design
            if number > self._settings.rounds:
                raise InppError(
                    f"The regression has not converged in {self._settings.rounds} rounds. Allow "
                    "more with --rounds. If twenty are too few, look for a column that all but "
                    "gives the class away (separation), and name it with --leave-out."
                )
            tried = saved.parameters + saved.velocity
            size = totals.size_of_derivatives(len(tried), clustered=design.is_clustered)
            arrays = design.to_arrays() | {"coefficients": tried}
            if added := sums.add("newton", arrays, size, f"round {number}", 1 - 0.7**number):
                found = self._step(design, tried, added.total)
                report = added.report.model_copy(update={"loss": -found / design.sizes[0].item()})
                saved.save(rounds=(*saved.state.rounds, report))

    def result(self) -> tuple[Ensemble, Ensemble, FederationReport]:
        """The model after one round, the fit, and what their cards say."""
        schema, saved, design, moments = self._schema, self._saved, self._design, self._moments
        fit, kept = saved.parameters + saved.velocity, self._kept
        at_fit = totals.Derivatives(
            kept["best"].item(), 0 * fit, kept["information"], kept.get("scatter")
        )
        _, _, aliased = without_aliases(schema, self._whole_design, self._kept["at_start"])
        leave_out = self._settings.leave_out
        report = FederationReport(
            clients=saved.state.cohort,
            secure=self._settings.secure,
            counts=(*[0] * (len(schema.classes) - 1), int(design.sizes[0])),
            rounds=saved.state.rounds,
            regression=report_fit(schema, design, moments, fit, at_fit, aliased, leave_out),
        )
        return design.as_ensemble(schema, saved.first), design.as_ensemble(schema, fit), report

    def _start(self) -> None:
        """From the model without slopes."""
        design = self._whole_design
        counts, start = self._moments.classes[design.classes], np.zeros(design.shape)
        start[:, 0] = np.log(counts[1:] / counts[0])
        self._saved.parameters, self._saved.velocity = start.ravel(), np.zeros(start.size)
        self._kept.update(design.to_arrays(), best=np.array([-np.inf]))

    def _step(self, design: Design, tried: np.ndarray, total: np.ndarray) -> float:
        """Choose the next step from the derivatives at `tried`. Returns the log-likelihood."""
        saved, found = self._saved, totals.read_derivatives(total, design)
        if found.log_likelihood < self._kept["best"].item() - _OVERSHOT * design.sizes[0]:
            saved.velocity = saved.velocity / 4
            return found.log_likelihood
        if is_first := "at_start" not in self._kept:
            self._kept["at_start"] = found.information
            design, is_kept, _ = without_aliases(self._schema, design, found.information)
            found, tried = found.select(is_kept), tried[is_kept]
            self._kept.update(design.to_arrays(), first_information=found.information)
        try:
            np.linalg.cholesky(found.information)
        except np.linalg.LinAlgError:  # along the last step, no row is in doubt any more
            raise separation(self._schema, design, saved.velocity) from None
        step = np.linalg.solve(found.information, found.gradient)
        first = self._kept["first_information"]
        # Under separation a step moves some rows' log odds by about 1, and gains next to nothing.
        gain, moved = step @ found.information @ step, step @ first @ step
        if gain < _CERTAIN * moved and moved > 0.25 * first[0, 0] / design.sizes[0] and gain < 0.01:
            raise separation(self._schema, design, step)
        step = design.tempered(self._schema, step) if is_first else step
        saved.parameters, saved.velocity = tried, step
        saved.first = tried + step if is_first else saved.first
        self._kept["best"] = np.array([found.log_likelihood])
        if gain < _CONVERGED**2:
            self._kept["information"] = found.information
            if found.scatter is not None:
                self._kept["scatter"] = found.scatter
        return found.log_likelihood

    @property
    def _moments(self) -> totals.Moments:
        return totals.read_moments(self._kept["moments"], self._schema)

    @property
    def _whole_design(self) -> Design:
        return design_for(self._schema, self._moments, self._settings.leave_out)

    @property
    def _design(self) -> Design:
        return Design.from_arrays(self._kept)
