"""Taking an owner's own rows out of a regression, so that it can validate what is left."""

from dataclasses import replace

from inpp.disclosures import in_short
from inpp.disclosures.questions.noisy import NoisyAnswer
from inpp.disclosures.runs.owner.regression import check_policy
from inpp.disclosures.runs.owner.regression_rows import read_part
from inpp.federated.plan import RunPlan
from inpp.federated.regression.expansion import Expansion
from inpp.federated.regression.hessian import Hessian
from inpp.home.owner import OwnerHome
from inpp.models.bundle.archive import Bundle
from inpp.privacy.ledger.entries import RegressionEntry, RunEntry
from inpp.privacy.policy import Refusal
from inpp.rendering.blocks import Block

_OUTSIDE = (
    "The model is a regression from which this owner has taken its own rows out, without noise. So "
    "the counts are part of that regression, and like it are outside the guarantee of "
    "differential privacy."
)


def model_to_score(home: OwnerHome, bundle: Bundle) -> Bundle:
    """Give the bundle as it is, or with a Hessian the fit without the rows that it summed here."""
    if bundle.hessian is None:
        return bundle
    check_policy(home.policy)
    hessian = Hessian.from_bytes(bundle.hessian)
    joined = [each.plan for each in home.sent(RunEntry) if each.run == hessian.run and each.plan]
    if not joined or all(each.run != hessian.run for each in home.sent(RegressionEntry)):
        raise Refusal("The owner's ledger does not know of that regression.", code="unknown-run")
    plan = RunPlan.from_fields(joined[-1])
    schema = plan.schema_in(home.study.schema)
    if not plan.regression or schema != bundle.schema or plan.scope != bundle.card.training.scope:
        raise Refusal("The model is not that of its regression.", code="unknown-run")
    expansion = Expansion(schema, plan.regression.formula)
    design, coefficients, link = hessian.without(read_part(home, plan).rows, expansion)
    return replace(bundle, model=design.as_ensemble(schema, coefficients, link))


class NoisyRefitAnswer(NoisyAnswer):
    """Noisy counts of such a fit. Every row has moved the fit, which the noise does not cover."""

    protection = in_short.PARTLY_NOISY

    def objections(self) -> list[str]:
        return [*super().objections(), _OUTSIDE]

    def blocks(self) -> list[Block]:
        return [*super().blocks(), _OUTSIDE]
