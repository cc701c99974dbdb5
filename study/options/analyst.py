"""The options of an `Analyst`'s calls."""

from typing import Annotated

from pydantic import Field

from inpp.study.options import groups
from inpp.tables.options import AnyPath, Options


class Models(Options):
    """List the study's models."""


class Download(groups.Writing):
    """Download and verify a model, and write its card.

    MODEL is an id or an analysis's name. By default it is the study's model.
    """

    model: str = Field(default="", kw_only=False)
    out: AnyPath = "model.inpp"
    """The card is written beside it."""


class Predict(groups.Predicting):
    """Predict a table's rows with the study's model. By default no row is sent."""

    data: groups.Table = Field(kw_only=False)
    model: str = ""
    """A model's id or name. [default: the study's]"""
    remote: bool = False
    """Ask the computation party, sending only `window` ranges."""


class Export(groups.Writing):
    """Write a model for use without inpp: as ONNX, as its equation, or as a calculator.

    MODEL is an id, a name or a file, by default the study's model.
    """

    model: groups.Model = Field(default="", kw_only=False)
    out: AnyPath = "model.onnx"
    """It ends in .onnx, in .csv for a linear model's equation, or in .html for a calculator."""
    double: bool = False
    """For ONNX: take float64 input, for values that float32 rounds."""


class Synthesise(groups.Writing):
    """Write made-up patients.

    They are drawn from the noisy counts that MODEL learned from, which costs no budget. MODEL is
    an id, a name or a file, by default the study's model.
    """

    model: groups.Model = Field(default="", kw_only=False)
    rows: Annotated[int, Field(ge=1)] = 1_000
    """How many."""
    out: AnyPath = "synthetic.csv"
    """Where to write them, as CSV."""
    seed: Annotated[int, Field(ge=0)] | None = None
    """Make the draw repeatable."""
