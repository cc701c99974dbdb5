"""The part of `inpp input approve` that accepts another schema from the study."""

from inpp.cli.output import confirm, warn
from inpp.home.owner import OwnerHome
from inpp.storage.errors import InputError, quoted


def review_schema(owner: OwnerHome, *, yes: bool) -> None:
    if (offered := owner.offered_schema) is None:
        raise InputError("The study's schema has not changed. Leave out --new-schema.")
    was, now = (
        {column.name: column for column in (*schema.columns, schema.label_column)}
        for schema in (owner.study.schema, offered)
    )
    differing = [name for name in was | now if was.get(name) != now.get(name)]
    warn(
        f"The study now sends the schema {offered.hash[:12]}, which differs in "
        f"{quoted(differing, 30) or 'its description'}. Read it in {owner.offer_file}.",
        "A study never changes its schema by itself, so ask the operator why. Ranges or names that "
        "are aimed at one person could show in whether your table fits.",
    )
    if yes or confirm("Accept it?"):
        owner.accept_schema(offered)
