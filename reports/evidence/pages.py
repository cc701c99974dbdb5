"""The pages of a description and of a validation. `parts.html` has their pieces as macros."""

from types import SimpleNamespace

from inpp.disclosures.summaries import wording as description
from inpp.disclosures.summaries.server.description import Description
from inpp.disclosures.validation import wording as validation
from inpp.disclosures.validation.server.validation import Validation
from inpp.rendering.html import render_page
from inpp.reports.evidence.forest import forest_plot

# A page that imports `parts.html`, with context, is given this as `evidence`.
EVIDENCE = SimpleNamespace(description=description, validation=validation, forest_plot=forest_plot)


def description_page(found: Description) -> str:
    return render_page("evidence/description.html", description=found, evidence=EVIDENCE)


def validation_page(found: Validation) -> str:
    return render_page("evidence/validation.html", validation=found, evidence=EVIDENCE)
