"""The server's side of a pooled regression: one sum of moments, and then Newton steps."""

from collections.abc import Collection
from functools import partial
from typing import Protocol

import numpy as np

from inpp.federated.plan import RegressionTerms, RunPlan
from inpp.federated.regression.aliases import Aliases, check_classes, find_aliases
from inpp.federated.regression.design import Design, largest_shape
from inpp.federated.regression.expansion import Expansion
from inpp.federated.regression.hessian import Hessian
from inpp.federated.regression.likelihood import Derivatives
from inpp.federated.regression.moments import Moments, read_moments, size_of_moments
from inpp.federated.regression.outcomes import link_of, size_of_totals
from inpp.federated.regression.report import report_fit
from inpp.federated.regression.sums import read_derivatives, size_of_derivatives
from inpp.federated.regression.terms import check_sites, design_for, separation
from inpp.federated.server.checkpoint import Checkpoint
from inpp.federated.server.run import Added, Run, Sum
from inpp.models.bundle.federation import Federation, FederationReport
from inpp.models.ensemble import Ensemble
from inpp.models.formula_options import read_formula
from inpp.storage.errors import InppError
from inpp.tables import Schema

_KEPT = "information", "scatter", "overall", "totals"
_CONVERGED = 1e-4  # a step's length, in standard errors
_CERTAIN = 1e-4  # what rows weigh whose class is beyond doubt, as a share of what they did at first
_OVERSHOT = 1e-6  # a fall in the log-likelihood, for each row, that is more than rounding
_INTERCEPT_MOVE = 2.0  # in log odds; a longer Newton step may overshoot by more than it was off


class Cohorts(Protocol):
    """The study's record of who was in each regression. Either call may refuse the clients."""

    def check(self, clients: Collection[str]) -> None: ...

    def record(self, run: str, clients: Collection[str]) -> None: ...


class RegressionRun(Run):
    """A pooled regression: logistic, Cox's, or by least squares.

    The checkpoint's `parameters` are the best so far, and its `velocity` the step to try next.
    """

    def __init__(
        self,
        job: int,
        settings: Federation,
        schema: Schema,
        saved: Checkpoint,
        cohorts: Cohorts | None = None,
    ) -> None:
        super().__init__(job, settings, schema, saved)
        self._cohorts, self._kept = cohorts, saved.arrays
        self._expansion = Expansion(schema, read_formula(settings, schema, settings.leave_out))

    @property
    def plan(self) -> RunPlan:
        leave_out, site_terms = tuple(self.settings.leave_out), self.settings.site_terms
        formula = self._expansion.formula
        largest = largest_shape(self.schema, leave_out, formula)
        sizes = (
            size_of_moments(self.schema, site_terms=site_terms),
            size_of_derivatives(largest, clustered=True, site_terms=site_terms)
            + size_of_totals(self.schema),
        )
        clients = self.saved.state.cohort
        terms = RegressionTerms(
            clients=clients, leave_out=leave_out, site_terms=site_terms, formula=formula
        )
        return self._plan(parameters=max(sizes), regression=terms)

    @property
    def is_done(self) -> bool:
        return "information" in self._kept

    @property
    def share_done(self) -> float:
        return 1 - 0.7 ** (len(self.saved.state.rounds) + 1) if "moments" in self._kept else 0

    def check_cohort(self) -> None:
        if self._cohorts:
            self._cohorts.check(self.saved.state.cohort)

    def next_sum(self) -> Sum | None:
        if self.is_done:
            return None
        state, site_terms = self.saved.state, self.settings.site_terms
        arrays = {"site_terms": np.array([site_terms])}
        if "moments" not in self._kept:
            if self._cohorts:
                self._cohorts.record(state.run, state.cohort)
            size = size_of_moments(self.schema, site_terms=site_terms)
            return Sum("summing the moments", self._task(kind="moments"), arrays, size, self._start)
        if len(state.rounds) >= self.settings.rounds:
            raise InppError(
                f"The regression has not converged in {self.settings.rounds} rounds. Allow "
                "more with --rounds. If twenty are too few, look for a column that all but "
                "gives the outcome away (separation), and name it with --leave-out.",
                code="not-converged",
            )
        design, tried = self._design, self.saved.parameters + self.saved.velocity
        return Sum(
            f"round {len(state.rounds) + 1}",
            self._task(kind="newton"),
            arrays | design.to_arrays() | {"coefficients": tried},
            size_of_derivatives(design.shape, clustered=design.is_clustered, site_terms=site_terms)
            + size_of_totals(self.schema),
            partial(self._take_round, design, tried),
        )

    def result(self) -> tuple[Ensemble, Ensemble, FederationReport]:
        schema, saved, design = self.schema, self.saved, self._design
        fit, kept = saved.parameters + saved.velocity, self._kept
        matrices = kept["information"], kept.get("scatter"), kept.get("overall")
        regression = report_fit(
            schema,
            self._moments,
            self._aliases,
            fit,
            Derivatives(kept["best"].item(), 0 * fit, *matrices),
            sites=len(saved.state.cohort),
            leave_out=self.settings.leave_out,
        )
        report = FederationReport(
            clients=saved.state.cohort,
            secure=self.settings.secure,
            counts=(*[0] * (len(schema.classes) - 1), int(design.sizes[0])),
            rounds=saved.state.rounds,
            regression=regression,
        )
        link = link_of(schema, kept.get("totals"))
        first, final = (design.as_ensemble(schema, each, link) for each in (saved.first, fit))
        return first, final, report

    def hessian(self) -> Hessian:
        """Give the last round's derivatives, with the coefficients at which they were taken."""
        design, kept = self._design, self._kept
        return Hessian(
            self.saved.state.run,
            design.to_arrays(),
            self.saved.parameters,
            kept["information"],
            self._moments.classes[design.classes],
            kept.get("overall"),
            kept.get("totals"),
        )

    def _start(self, added: Added) -> None:
        """Take the moments, and start from the model without slopes."""
        self._kept["moments"] = added.total
        design = self._whole_design
        check_sites(self.schema, self._moments, secure=self.settings.secure)
        counts, start = self._moments.classes[design.classes], np.zeros(design.shape)
        if not self.schema.axis:
            start[:, 0] = np.log(counts[1:] / counts[0])
        self.saved.parameters, self.saved.velocity = start.ravel(), np.zeros(start.size)
        self._kept.update(design.to_arrays(), best=np.array([-np.inf]))
        self.saved.save()

    def _take_round(self, design: Design, tried: np.ndarray, added: Added) -> None:
        loss = -self._step(design, tried, added.total) / design.sizes[0].item()
        report = added.report.model_copy(update={"loss": loss})
        self.saved.save(rounds=(*self.saved.state.rounds, report))

    def _step(self, design: Design, tried: np.ndarray, total: np.ndarray) -> float:
        """Choose the next step from the derivatives at `tried`. Returns the log-likelihood."""
        saved, found = self.saved, read_derivatives(total, design)
        if found.log_likelihood < self._kept["best"].item() - _OVERSHOT * design.sizes[0]:
            saved.velocity = saved.velocity / 4
            return found.log_likelihood
        is_first = "at_start" not in self._kept
        if is_first:
            self._kept["at_start"] = found.information
            design, is_kept, *_ = self._aliases
            found, tried = found.select(is_kept), tried[is_kept]
            if self.settings.site_terms:
                check_classes(self.schema, design, found.information)
            self._kept.update(design.to_arrays(), first_information=found.information)
        step = self._newton_step(design, found)
        gain = step @ found.information @ step
        step = design.tempered(self.schema, step) if is_first else step
        if found.overall is not None:
            step[~design.is_slope], further = _intercepts_step(design, found.overall, step)
            gain += further
        saved.parameters, saved.velocity = tried, step
        saved.first = tried + step if is_first else saved.first
        self._kept["best"] = np.array([found.log_likelihood])
        if gain < _CONVERGED**2:
            last = {name: getattr(found, name) for name in _KEPT}
            self._kept.update({name: each for name, each in last.items() if each is not None})
        return found.log_likelihood

    def _newton_step(self, design: Design, found: Derivatives) -> np.ndarray:
        """Solve for the step, which with site terms is in the slopes. Raises under separation."""
        step = np.zeros(len(found.gradient))
        is_free = design.is_slope if self.settings.site_terms else np.ones(len(step), bool)
        free = found.select(is_free)
        try:
            np.linalg.cholesky(free.information)
        except np.linalg.LinAlgError:  # along the last step, no row is in doubt any more
            raise separation(design, self.saved.velocity) from None
        step[is_free] = np.linalg.solve(free.information, free.gradient)
        first = self._kept["first_information"]
        # Under separation a step moves some rows' log odds by about 1, and gains next to nothing.
        gain, moved = step @ found.information @ step, step @ first @ step
        if gain < _CERTAIN * moved and moved > 0.25 * first[0, 0] / design.sizes[0] and gain < 0.01:
            raise separation(design, step)
        return step

    @property
    def _moments(self) -> Moments:
        return read_moments(self._kept["moments"], self.schema)

    @property
    def _aliases(self) -> Aliases:
        return find_aliases(self.schema, self._whole_design, self._moments, self._kept["at_start"])

    @property
    def _whole_design(self) -> Design:
        return design_for(self._expansion, self._moments, self.settings.leave_out)

    @property
    def _design(self) -> Design:
        return Design.from_arrays(self._kept, self._expansion)


def _intercepts_step(
    design: Design, overall: np.ndarray, step: np.ndarray
) -> tuple[np.ndarray, float]:
    """Move the intercepts of predictions, so that after `step` each count is as expected.

    Also gives the square of how far they were off, in standard errors.
    """
    excess, gradients = overall[:, 0], overall[:, 1:]
    inverse = np.linalg.pinv(gradients[:, ~design.is_slope])
    own = inverse @ excess
    limited = own / max(np.abs(own).max() / _INTERCEPT_MOVE, 1)
    return limited - inverse @ gradients @ step, float(own @ excess)
