"""What Mv-IIIE needs of a base learner."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import torch

from inpp.models.bundle.card import Curve
from inpp.models.ensemble import Member, Setting
from inpp.models.examples import Examples
from inpp.models.mviiie.validation import Validation
from inpp.models.views import View

Choice = tuple[View, Setting]
Screened = tuple[View, Setting, np.ndarray]


@dataclass(frozen=True)
class Context:
    """What learners share. `progress` hears the share of the current call that is done.

    `imputed` keeps the records drawn for some boxes, so that the learners share them.
    """

    rng: np.random.Generator
    device: torch.device
    jobs: int = -1
    progress: Callable[[float], None] = lambda share: None
    curves: list[Curve] = field(default_factory=list)
    imputed: dict[Examples, Examples] = field(default_factory=dict)


class Learner(ABC):
    name: ClassVar[str]

    def __init__(self, context: Context) -> None:
        self._context = context

    @abstractmethod
    def settings(self, search: str, records: int) -> list[Setting]:
        """Return the grid for the search `none`, `quick` or `paper`. The first is the default."""

    def probe(self, records: int) -> Setting:
        """Return a cheap setting that shows whether the learner suits a table."""
        return self.settings("none", records)[0]

    def for_groups(self, setting: Setting) -> Setting:
        """Return the setting as it suits boxes that are each the hull of several records."""
        return setting

    def handicap(self, setting: Setting) -> float:
        """Return the share by which a setting's validation loss must beat the others'."""
        return 0.0

    @abstractmethod
    def screen(
        self, validation: Validation, views: Sequence[View], settings: Sequence[Setting]
    ) -> Iterator[Screened]:
        """Yield for each view and setting the probabilities of all folds' tests, in turn."""

    @abstractmethod
    def fit(self, examples: Examples, choices: Sequence[Choice]) -> list[Member]:
        """Fit a member for each choice, in order."""

    def fine_tune(self, examples: Examples, members: Sequence[Member]) -> list[Member]:
        """Refit with the same settings. A learner that can goes on from where it was instead."""
        return self.fit(examples, [(member.view, member.setting) for member in members])
