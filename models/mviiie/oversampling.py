"""KMeansSMOTE, for training rows only."""

import warnings

import numpy as np

from inpp.models.examples import Examples


def synthetic_rows(examples: Examples, rng: np.random.Generator) -> Examples:
    """New boxes that bring each class up to the largest. Both ends move together, so lo ≤ hi.

    KMeansSMOTE needs a cluster that the class dominates. A class without one gets plain SMOTE,
    and a class of one row gets nothing.
    """
    from imblearn.over_sampling import SMOTE, KMeansSMOTE  # slow to load, and seldom asked for

    ends = np.hstack([examples.lo, examples.hi])
    sizes = np.bincount(examples.codes)
    parts = [examples[np.arange(0)]]
    for code in np.flatnonzero((sizes > 1) & (sizes < sizes.max())):
        options = {
            "sampling_strategy": {code: sizes.max()},
            "k_neighbors": int(min(2, sizes[code] - 1)),
            "random_state": int(rng.integers(2**31)),
        }
        clustered = KMeansSMOTE(kmeans_estimator=min(8, len(ends)), density_exponent=2, **options)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            try:
                new = clustered.fit_resample(ends, examples.codes)[0][len(ends) :]
            except (RuntimeError, ValueError):
                new = SMOTE(**options).fit_resample(ends, examples.codes)[0][len(ends) :]
        lo, hi = np.hsplit(new.astype(np.float32), 2)
        own = examples[examples.codes == code]
        usual = code, own.weights.mean(), round(own.sizes.mean())
        alike = (np.full(len(new), value) for value in usual)
        parts.append(Examples(own.space, own.classes, lo, np.maximum(lo, hi), *alike))
    return Examples.concatenate(parts)
