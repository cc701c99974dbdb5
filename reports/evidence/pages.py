"""The pages of a description and of a validation. `parts.html` has their pieces as macros."""

from types import SimpleNamespace

from inpp.models.evaluation.sites.description import Description
from inpp.models.evaluation.sites.validation import Validation
from inpp.reports.evidence import description, validation
from inpp.reports.evidence.forest import forest_plot
from inpp.reports.pages import render_page

# A page that imports `parts.html`, with context, is given this as `evidence`.
EVIDENCE = SimpleNamespace(description=description, validation=validation, forest_plot=forest_plot)


def description_page(found: Description) -> str:
    return render_page("evidence/description.html", description=found, evidence=EVIDENCE)


def validation_page(found: Validation) -> str:
    return render_page("evidence/validation.html", validation=found, evidence=EVIDENCE)
