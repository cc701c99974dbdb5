"""`inpp card`, which needs only a model's file."""

from pathlib import Path

from inpp.cli.flags import with_options
from inpp.cli.options import Json
from inpp.cli.output import report
from inpp.study.options.local import Card


@with_options
def card(options: Card, as_json: Json = False) -> None:
    from inpp.models.bundle.archive import Bundle
    from inpp.reports.card import write_card
    from inpp.study.destinations import check_outputs, kinds

    model = Path(options.model)
    out = Path(options.out or model.parent / f"{model.stem}.html")
    check_outputs({out: kinds.CARD}, overwrite=options.overwrite, inputs=[model])
    bundle = Bundle.load(model, options.signer)
    write_card(out, bundle)
    fields = bundle.card.model_dump(mode="json") | {"card": str(out), "signer": bundle.signer}
    report(as_json, fields, f"Wrote {out}. The model is signed by {bundle.signer}.")
