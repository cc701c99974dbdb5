"""One estimate of each site's people, although every noisy answer has its own."""

import math
from collections.abc import Collection

from inpp.disclosures.summaries.server.description import Description
from inpp.disclosures.validation.server.validation import SiteValidation, Validation
from inpp.tables.answers import SCORE_RANGES

# Two counts of the same people differ by fewer standard deviations than this.
_SAME = 5


def of_sites(
    people: int, error: float, sites: Collection[str], description: Description | None
) -> int:
    """Give Table 1's count of some sites in place of a noisy one, if it is of the same people."""
    found = [site for site in description.sites if site.name in sites] if description else []
    described = sum(site.people for site in found)
    margin = _SAME * math.hypot(error, *(site.people_error for site in found))
    return described if len(found) == len(sites) and abs(described - people) <= margin else people


def as_described(validation: Validation, description: Description | None) -> Validation:
    """Give a validation whose noisy sites have the people and events that Table 1 gives them."""
    if not description:
        return validation

    def agreeing(site: SiteValidation) -> SiteValidation:
        error = site.noise * math.sqrt(2 * SCORE_RANGES)
        people = of_sites(site.people, error, [site.name], description)
        if not site.noise or people == site.people:
            return site
        outcome = description.outcome.sites.get(site.name)
        events = (outcome.counts or {}).get(validation.positive or "") if outcome else None
        return site.model_copy(
            update={"rows": people, "people": people, "events": events or site.events}
        )

    return validation.model_copy(update={"sites": tuple(map(agreeing, validation.sites))})
