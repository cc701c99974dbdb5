"""A fit's pooled derivatives, from which a site steps to the fit without its own rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from inpp.federated.regression.design import Design
from inpp.federated.regression.expansion import Expansion
from inpp.federated.regression.outcomes import derivatives, link_of
from inpp.models.links import Link
from inpp.storage.arrays import Arrays, pack_arrays, unpack_arrays
from inpp.tables import Records

_UNINFORMED = 1e-8  # of the largest eigenvalue; less is rounding


@dataclass(frozen=True, eq=False)
class Hessian:
    """The `information` over all the clients of a `run`, at its final `coefficients`.

    `counts` are of the design's classes, and `overall` and `totals` are as in `Derivatives`.
    """

    run: str
    design: Arrays
    coefficients: np.ndarray
    information: np.ndarray
    counts: np.ndarray
    overall: np.ndarray | None
    totals: np.ndarray | None = None

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        arrays, header = unpack_arrays(content, "The regression's Hessian")
        parts = [arrays.pop(name) for name in ("coefficients", "information", "counts")]
        overall, totals = (arrays.pop(name, None) for name in ("overall", "totals"))
        return cls(str(header["run"]), arrays, parts[0], parts[1], parts[2], overall, totals)

    def to_bytes(self) -> bytes:
        parts = {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        return pack_arrays(self.design | parts, {"run": self.run})

    def without(
        self, rows: Records, expansion: Expansion
    ) -> tuple[Design, np.ndarray, Link | None]:
        """Take one Newton step toward the coefficients that the other clients alone would give.

        At the fit b the gradients add up to zero. So with a site's own gradient g and the others'
        information H, the step is −H⁻¹g. What the others tell nothing of becomes zero.
        """
        design = Design.from_arrays(self.design, expansion)
        schema, site_terms = expansion.schema, self.overall is not None
        own = derivatives(schema, rows, design, self.coefficients, site_terms=site_terms)
        is_free = np.ones_like(design.is_slope) if self.overall is None else design.is_slope
        square, found = np.ix_(is_free, is_free), self.coefficients.copy()
        others = (self.information - own.information)[square]
        inverse = np.linalg.pinv(others, _UNINFORMED, hermitian=True)
        found[is_free] = inverse @ (others @ found[is_free] - own.gradient[is_free])
        if self.totals is not None and own.totals is not None:
            if self.overall is not None and own.overall is not None:
                excess, *gradient = (self.overall - own.overall)[0]
                found[0] += (excess - gradient @ (found - self.coefficients)) / gradient[0]
            return design, found, link_of(schema, self.totals - own.totals)
        if self.overall is not None and own.overall is not None:
            observed = self.counts - (~rows.labels.ruled_out[:, design.classes]).sum(axis=0)
            step = found - self.coefficients
            found[~is_free] += _intercepts_step(observed, self.overall - own.overall, step, is_free)
        return design, found, None


def _intercepts_step(
    observed: np.ndarray, overall: np.ndarray, step: np.ndarray, is_slope: np.ndarray
) -> np.ndarray:
    """Move the intercepts so that, after the slopes' `step`, the others' counts are as expected.

    It solves for the log odds of the counts, which are all but linear in the coefficients.
    """
    overall = np.vstack([-overall.sum(axis=0), overall])
    expected = np.maximum(observed - overall[:, 0], _UNINFORMED)
    excess, gradients = np.log(observed.clip(0.5) / expected), overall[:, 1:] / expected[:, None]
    excess, gradients = excess[1:] - excess[0], gradients[1:] - gradients[0]
    return np.asarray(np.linalg.pinv(gradients[:, ~is_slope]) @ (excess - gradients @ step))
