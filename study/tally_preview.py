"""`preview` under the `private` preset: the request in words, and what each ε would buy."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from inpp.disclosures.tallies.owner.assessment import SweepPoint, assess
from inpp.disclosures.tallies.wording import (
    THROWAWAY,
    describe_request,
    request_fields,
    request_files,
    request_page,
)
from inpp.models.evaluation import auroc
from inpp.models.predictors.numerics import softmax
from inpp.models.progress import Progress
from inpp.privacy.encoders import Safeguards
from inpp.privacy.noise.budget import Budget
from inpp.privacy.noise.cost import best_auc, rho_of
from inpp.privacy.noise.tallies import Counter, noise_for
from inpp.privacy.policy import Policy
from inpp.storage.errors import InputError
from inpp.tables import Encoding, Records, Schema
from inpp.tables.tallies import Tallies, TallyLayout
from inpp.tables.tallies.writing import tallies_csv

if TYPE_CHECKING:  # scipy takes longer to load than a preview does
    from inpp.models.tallies.joint import TallyFit

_EPSILONS = (0.3, 1, 3, 8)
_SITES, _SPLITS = 5, 3


def preview_tallies(
    records: Records,
    schema: Schema,
    encoding: Encoding,
    policy: Policy,
    safeguards: Safeguards,
    *,
    out: Path | None,
    counts: bool,
    sweep: Progress | None,
    seed: int | None,
) -> tuple[dict[str, Any], list[str], dict[str, str]]:
    """The summary, the lines to print, and the text of each file by its name."""
    layout, budget = TallyLayout(schema), Budget([], policy)
    layout.check_size()
    noises = noise_for(encoding.cost, layout)
    budget.check(sum(noise.rho for noise in noises))
    records = replace(records, boxes=safeguards.hide(records.boxes, schema))
    found = assess(
        records,
        schema,
        encoding,
        budget,
        digest="",
        hidden=safeguards.never_release,
        notes=records.notes,
        sweep=_sweep(records.labelled(), schema, encoding, sweep, seed) if sweep else (),
    )
    files = request_files(found, request_page(found, is_preview=True, has_counts=counts))
    lines = describe_request(out, found)
    if counts:
        drawn = noises[0].add(Counter.of(records, layout).columns(), seed)
        files["tallies.csv"] = tallies_csv(drawn, layout)
        lines.append(THROWAWAY)
    return request_fields(found), lines, files


def trial_fit(
    owners: list[Records], schema: Schema, encoding: Encoding, seed: int, thinning: float = 1
) -> tuple["TallyFit", list[Tallies]]:
    """Both steps in one process, with seeded noise that is `thinning` times smaller."""
    from inpp.models.tallies.joint import TallyFit

    layout = TallyLayout(schema)
    first, second = (replace(n, scale=n.scale / thinning) for n in noise_for(encoding.cost, layout))
    counters, nothing = [Counter.of(records, layout) for records in owners], np.empty(0)
    releases = [
        Tallies(
            *(schema.hash, encoding, first.add(counter.columns(), (seed, number, 1))[None]),
            *(np.array([first.scale]), nothing, nothing, nothing),
        )
        for number, counter in enumerate(counters)
    ]
    question = (fit := TallyFit.of(releases, schema)).question
    return fit, [
        replace(
            release,
            questions=question.to_vector()[None],
            answers=second.add(counter.sums(question), (seed, number, 2))[None],
            answer_scales=np.array([second.scale]),
        )
        for number, (release, counter) in enumerate(zip(releases, counters, strict=True))
    ]


def _sweep(
    records: Records, schema: Schema, encoding: Encoding, progress: Progress, seed: int | None
) -> list[SweepPoint]:
    schema.refuse_axis("--sweep", "Leave it out, and try each ε with `inpp simulate`.")
    rng, person = np.random.default_rng(seed), records.person_numbers()
    fold = rng.permutation(records.count_people())[person] % _SPLITS
    splits = [(records[fold != part], records[fold == part]) for part in range(_SPLITS)]
    splits = [(train, test) for train, test in splits if len(np.unique(test.labels.codes)) > 1]
    if not splits:
        raise InputError("--sweep needs people of two classes to test on. Leave it out.")

    def expected(asked: Encoding, sites: int) -> float:
        aurocs = []
        for train, test in splits:
            # Alike sites multiply the counts by their number, and the noise by its root.
            fit, sent = trial_fit([train], schema, asked, int(rng.integers(2**31)), sites**0.5)
            lines = TallyLayout(schema).fine.lines_of(test.boxes)
            chances = softmax(fit.second(sent).logits(lines))
            codes = test.labels.codes
            aurocs.append(np.mean([auroc(codes == c, chances[:, c]) for c in np.unique(codes)]))
        return float(np.mean(aurocs))

    points: list[SweepPoint] = []
    for epsilon in (epsilons := sorted({*_EPSILONS, encoding.cost.epsilon})):
        progress(f"ε = {epsilon:g}", len(points) / len(epsilons))
        asked = encoding.model_copy(update={"record_epsilon": epsilon})
        points.append(
            SweepPoint(
                epsilon=epsilon,
                best_auc=best_auc(rho_of(asked.cost)),
                alone=expected(asked, 1),
                together=expected(asked, _SITES),
                sites=_SITES,
            )
        )
    return points
