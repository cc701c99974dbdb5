"""Mv-IIIE, MCUL, and the signed bundles in which their models travel.

A trained model predicts with numpy alone, so only training imports torch and scikit-learn.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
