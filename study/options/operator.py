"""The options of an `Operator`'s calls."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from inpp.models.bundle.choices import Device
from inpp.study.options import groups
from inpp.tables.options import AnyPath, Class, Flag, Folder, Names, Options


class Init(groups.Sending):
    """Create a study: its certificate authority, keys and state."""

    schema_file: groups.SchemaFile = Field(alias="schema")
    study: str = "study"
    """The study's name."""
    listen: Annotated[str, Flag("HOST:PORT")] = "127.0.0.1:7443"
    """The address to bind. Port 0 picks one."""
    name: Names = ()
    """A DNS name or IP address for the server's certificate."""
    address: Annotated[str, Flag("HOST:PORT")] | None = None
    """What parties dial. [default: the first name]"""
    device: Device = "auto"
    """Where networks train."""


class Serve(Options):
    """Answer the parties and run jobs, until stopped."""

    device: Device | None = None
    """Where networks train. [default: as the study was created]"""


class Invite(groups.Writing):
    """Write a single-use invite for a party. The file is a secret."""

    name: str = Field(kw_only=False)
    role: Literal["input", "labeller", "results", "operator"] = "input"
    """What the party may do."""
    out: AnyPath | None = None
    """[default: NAME.invite]"""
    hours: Annotated[float, Field(ge=0, le=720)] = 48
    """How long it is valid."""


class Revoke(Options):
    """Shut a party out, and delete what it handed in.

    It takes effect on the party's next call. An invite that is still open becomes void.
    """

    name: str = Field(kw_only=False)


class Request(groups.Sending):
    """Change what owners are asked for, such as a higher q."""

    preset: groups.PresetName = None
    """[default: as it is]"""


class Train(groups.Progressing, groups.Noting, groups.Job):
    """Train a model on the releases, or federated.

    It learns from the owners' first uploads, and is fine-tuned on their second.
    """

    wait: bool = True
    """Follow the job until it ends."""


class Run(groups.Progressing, groups.Noting, groups.Writing):
    """Carry out a plan, from its analyses to its report.

    Each steward gets one request for all of it. This does all that it can and says whom it waits
    for. Run it again to go on: nothing is asked, charged or trained twice.
    """

    plan: groups.Plan = Field(kw_only=False)
    out: Folder | None = None
    """For the report and the models."""
    check: bool = False
    """Only check the plan and show its cost. Nobody is asked."""
    go_on: bool = False
    """Do without the sites that have not answered."""
    wait_seconds: Annotated[float, Field(ge=0)] = 300.0
    """How long to wait for the answers of sites that are online."""


class Choose(Options):
    """Name the model that is meant where none is named.

    MODEL is an id, or the name of an analysis.
    """

    model: str = Field(kw_only=False)


class Cancel(Options):
    """End a job that is queued or running.

    JOB is its number, as `status` shows it.
    """

    job: int = Field(ge=0, le=2**31, kw_only=False)


class Question(groups.Progressing, groups.Writing, groups.Cost):
    """What the sites are asked, and where their answers go."""

    out: Folder | None = None
    """For the page, the CSV and the JSON."""
    record_epsilon: Annotated[float, Flag("E")] | None = None
    """What the answer costs a site that adds noise. [default: 1]"""
    wait_seconds: Annotated[float, Field(ge=0)] = 300.0
    """How long to wait for the answers of sites that are online."""


class Describe(Question):
    """Tabulate who is in the study, by site and overall.

    It points out sites that differ sharply, which is often a wrong unit or code. A site that is
    offline, or waits for its steward, can answer later: run it again, at no cost to the others.
    """

    by_outcome: bool = False
    """Also split every column by the outcome."""


class Validate(groups.Noting, groups.Comparing, Question):
    """Validate a model, leaving each site out in turn.

    The server retrains from what it holds, and each site scores the model that lacks it on all
    its rows. A site that did not train scores the model itself. The figures are then pooled.
    """

    model: str = Field(default="", kw_only=False)
    """An id or an analysis's name. [default: the study's model]"""
    positive: Class | None = None
    """Score it against the rest. [default: the event, or all]"""
    groups: Annotated[int, Field(ge=2, le=10_000)] | None = None
    """Leave the sites out in this many groups. [default: up to 20]"""
    subgroups: Mapping[str, Any] | None = None  # by name, each one's `where`


class Report(groups.Writing):
    """Write the study's report, for a paper or an ethics board.

    It is one page in the order of the TRIPOD+AI checklist, with methods that are true of this
    run. It asks nothing of any site, so run `describe` and `validate` first.
    """

    model: str = Field(default="", kw_only=False)
    """An id or an analysis's name. [default: the study's model]"""
    out: AnyPath | None = None
    """Where to write the page."""


class Audit(groups.Writing):
    """Show, verify or export the log of who did what."""

    party: str | None = None
    """Only what this party did."""
    last: Annotated[int, Field(ge=1)] | None = None
    """Only the latest entries."""
    verify: bool = False
    """Check its hash chain and signatures."""
    out: Folder | None = None
    """Export it, as audit.json and audit.csv."""
    file: AnyPath | None = None
    """Verify an exported audit.json. No home is needed."""
    head: Annotated[str, Flag("HASH")] | None = None
    """A head from an earlier check, which it must still have."""
    signer: Annotated[str, Flag("KEY")] | None = None
    """The key that must have signed it."""


class Backup(groups.Writing):
    """Save the study in one file, even while it serves. The file is a secret."""

    out: AnyPath
    """Where to write the archive."""


class Restore(groups.Noting):
    """Make a new home from a backup.

    You are asked to confirm its parties one by one.
    """

    archive: Annotated[AnyPath, Flag("ARCHIVE")] = Field(kw_only=False)
    yes: Annotated[bool, Flag(short="-y")] = False
    """Confirm every party: none was revoked since."""
    ask: Callable[[str], bool | None] | None = None


class Confirm(Options):
    """Let parties of a restored study back in."""

    names: Annotated[Names, Flag("NAME...")] = Field(kw_only=False)
