"""Models like a given one that lack some sites, trained on the releases that the server holds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, TypeVar

from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import Card, Contribution, FitReport
from inpp.models.ensemble import Ensemble
from inpp.models.progress import Progress
from inpp.parties.computation.jobs.merging import merge
from inpp.parties.computation.jobs.orders import Order
from inpp.parties.loading import long_imports
from inpp.storage.errors import quoted
from inpp.tables import Release, Schema
from inpp.tables.tallies import Tallies

_T = TypeVar("_T")

# So that validating takes at most about eight trainings. A search is most of one.
FOLDS_WITH_SEARCH = 7
_FOLDS_OF_NETWORKS = 10
_FOLDS_WITHOUT_SEARCH = 20


def deal(sites: Sequence[str], groups: int) -> list[tuple[str, ...]]:
    """
    >>> deal(["a", "b", "c"], 2)
    [('a', 'c'), ('b',)]
    """
    return [tuple(sites[start::groups]) for start in range(min(groups, len(sites)))]


@dataclass(frozen=True, eq=False)
class ReleaseFolds:
    """Trains models without some sites, from the job's snapshot in `folder` and `order`."""

    bundle: Bundle
    schema: Schema
    folder: Path
    order: Order
    obstacle = ""

    @cached_property
    def sources(self) -> dict[str, tuple[int, Contribution]]:
        """The model's owners who still have a release of its kind, with its place in the order."""
        kinds = {c.owner: c.encoding.mechanism.payload for c in self.bundle.card.contributions}
        return {
            each.owner: (number, each)
            for number, each in enumerate(self.order.contributions)
            if kinds.get(each.owner) == each.encoding.mechanism.payload
        }

    @property
    def sites(self) -> list[str]:
        """The largest first, so that dealing them out gives groups of much the same size."""
        return sorted(self.sources, key=lambda name: -(self.sources[name][1].rows or 0))

    @property
    def usual_groups(self) -> int:
        card = self.bundle.card
        if card.tallies:
            is_quick = card.training.learner == "auto" and len(self.bundle.schema.classes) == 2
            return _FOLDS_WITHOUT_SEARCH if is_quick else FOLDS_WITH_SEARCH
        if self._has_sets:
            return FOLDS_WITH_SEARCH
        has_network = any(m.predictor.kind == "network" for m in self.bundle.model.members)
        return _FOLDS_OF_NETWORKS if has_network else _FOLDS_WITHOUT_SEARCH

    @property
    def notes(self) -> list[str]:
        card = self.bundle.card
        if card.tallies:
            how = "stored tallies. Their second uploads answered a question from all the sites."
        elif self._has_sets:
            how = "stored releases and label sets, with a search of its own."
        else:
            how = "stored releases. Only its views and settings were chosen with all the sites."
        now = {name: each.digest for name, (_, each) in self.sources.items()}
        changed = [each.owner for each in card.contributions if now.get(each.owner) != each.digest]
        notes = [f"Each such model was trained anew on the {how}"]
        if changed:
            notes.append(f"The releases of {quoted(changed)} have changed or gone since training.")
        return notes

    def basis(self, rest: Sequence[str]) -> object:
        return [self.sources[name][1].digest for name in rest], self.order.labellers

    def train(self, rest: Sequence[str], card: Card, progress: Progress) -> Bundle:
        """Train without some sites. `card` lacks only what is learned here."""
        with long_imports():
            if card.tallies:
                model, report = self._on_tallies(rest, card)
            elif self._has_sets:
                model, report = self._on_sets(rest, card, progress)
            else:
                from inpp.models.mviiie.joint import retrain

                releases = [self._releases[name] for name in rest]
                model, report = retrain(releases, self.bundle.model, **card.training.options())
        contributions = tuple(self.sources[name][1] for name in rest)
        learned = {"fit": report, "contributions": contributions, "tallies": None, "labels": None}
        return Bundle(model, card.model_copy(update=learned))

    @property
    def _has_sets(self) -> bool:
        return any(each.label_sets for _, each in self.sources.values())

    @cached_property
    def _releases(self) -> dict[str, Release]:
        read = {name: self._read(name, Release.read) for name in self.sources}
        return {n: each.of_columns(self.schema, self.bundle.schema) for n, each in read.items()}

    def _read(self, site: str, read: Callable[[IO[bytes]], _T]) -> _T:
        with self.order.open_release(self.folder, self.sources[site][0]) as file:
            return read(file)

    def _on_tallies(self, rest: Sequence[str], card: Card) -> tuple[Ensemble, FitReport]:
        from inpp.models.tallies.training import train_on_tallies

        tallies = [self._read(name, Tallies.read) for name in rest]
        return train_on_tallies(tallies, self.schema, card.training)[-1]

    def _on_sets(
        self, rest: Sequence[str], card: Card, progress: Progress
    ) -> tuple[Ensemble, FitReport]:
        from inpp.models.mcul.joint import train_on_sets

        training, schema = card.training, self.bundle.schema
        submissions = self.order.submissions(self.folder)
        coarse, finest, _ = merge({n: self._releases[n] for n in rest}, submissions, schema)
        stages = train_on_sets(
            coarse,
            finest,
            schema,
            measured=self.bundle.model.measured,
            progress=progress,
            search=training.search != "none",
            **training.model_dump(include={"loss", "balance_classes", "device", "seed"}),
        )
        return list(stages)[-1]
