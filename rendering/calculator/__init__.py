"""The calculator: a form that runs a model in the browser, and can send nothing anywhere."""

from inpp.rendering.calculator.page import Calculator, Field

__all__ = ["Calculator", "Field"]
