"""Adding to a validation its curves, its comparison with an existing score, and its subgroups."""

from collections import Counter
from collections.abc import Mapping

from inpp.disclosures.validation.server import comparison, curves, exact_figures
from inpp.disclosures.validation.server.curves import Cells, SiteCurves
from inpp.disclosures.validation.server.noisy_figures import NoisySites
from inpp.disclosures.validation.server.validation import (
    FEW,
    PooledFigures,
    SubgroupValidation,
    Validation,
)
from inpp.tables.answers import Answer, Question, Subgroup

Answers = Mapping[str, tuple[Question, Answer]]

_MOST_UNCOUNTED = 0.1  # of the expected events, at sites with too few to count
_NO_BANDS = (
    "The sites' answers are from before they counted events by risk. Validate another model."
)


def with_extras(found: Validation, answers: Answers) -> Validation:
    """Add what the `answers` hold beyond the figures that were `found` in them."""
    if not found.sites:
        return found
    is_counted = found.outcome == "class" or all(site.noise for site in found.sites)
    traced = _curves(found, answers) if found.positive and is_counted else ""
    extras: dict[str, object] = {"no_curves" if isinstance(traced, str) else "curves": traced}
    names = Counter(question.compare for question, _ in answers.values() if question.compare)
    for name, _ in names.most_common(1):
        given = {
            site: answer
            for site, (question, answer) in answers.items()
            if question.compare == name and (answer.compared or answer.compared_tally)
        }
        absent = [site for site in answers if site not in given]
        has_curves = isinstance(traced, SiteCurves)
        extras["compared"] = comparison.compare(name, given, absent, with_benefit=has_curves)
    asked = dict.fromkeys(each for question, _ in answers.values() for each in question.subgroups)
    extras["subgroups"] = tuple(_subgroup(each, found, answers) for each in asked)
    return found.model_copy(update=extras)


def _curves(found: Validation, answers: Answers) -> SiteCurves | str:
    """Trace the curves, or say why none would be sound. They need what the pooled ratio does."""
    if not found.observed_expected:
        return found.withheld.get("observed_expected", FEW)
    parts, sites, expected, uncounted = [], 0, 0.0, 0.0
    for _, answer in answers.values():
        if own := answer.performance:
            bands = [*filter(None, [own.bands, answer.compared.bands if answer.compared else None])]
            parts += [Cells.of_bands(each, own.rows / own.people) for each in bands]
            sites += bool(bands)
            expected += exact_figures.expected_of(own)
            uncounted += own.expected if own.too_few else 0
    if tallies := [answer.tally for _, answer in answers.values() if answer.tally]:
        noisy = NoisySites(tallies)
        if not parts and (obstacle := noisy.obstacle("observed_expected")):
            return obstacle
        parts.append(Cells.of_tallies(noisy))
        expected += noisy.events()[1].sum()
    if uncounted > _MOST_UNCOUNTED * expected:  # the others would be those that chance had raised
        return FEW
    if not parts:
        return _NO_BANDS
    cells = Cells.concatenate(parts)
    if min(cells.events.sum(), cells.others.sum()) <= 0:
        return FEW
    return curves.trace(cells, sites + len(tallies))


def _subgroup(subgroup: Subgroup, found: Validation, answers: Answers) -> SubgroupValidation:
    given = {
        site: (question, Answer(performance=own.performance, tally=own.tally))
        for site, (question, answer) in answers.items()
        for own in answer.subgroups
        if own.name == subgroup.name and subgroup in question.subgroups
    }
    pooled = Validation.of(given, {}, model=found.model, positive=found.positive or "")
    figures = {n: getattr(pooled, n) for n in ("sites", "withheld", *PooledFigures.model_fields)}
    absent = tuple(site for site in answers if site not in given)
    return SubgroupValidation(
        name=subgroup.name, where=str(subgroup.scope), absent=absent, **figures
    )
