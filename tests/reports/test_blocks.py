"""One document, as a page and in a terminal."""

import subprocess
import sys

from inpp.disclosures.guarantee import describe_budget, share_used
from inpp.rendering.blocks import (
    Beside,
    Details,
    Document,
    Finding,
    Flow,
    Items,
    OnPage,
    Picture,
    Section,
    Step,
    Summary,
)
from inpp.rendering.figures import Cell, Grid
from inpp.rendering.html import fragment_of, page_of
from inpp.rendering.text import lines_of
from inpp.storage.notes import Note
from inpp.tables.guarantee import Spending
from tests.support.pages import SCRIPT, Page


def read(page, tmp_path):
    (tmp_path / "page.html").write_text(page)
    return Page(tmp_path / "page.html")


def everywhere(text):
    """A document with `text` in each place where a user's text can stand."""
    grid = Grid([text], [[text], [Cell(text, text)]])
    picture = Picture(lambda: "data:image/svg+xml;base64,", text, text)
    flow = Flow([Step(text, text, [text]), Step(text, text)])
    inner = [text, Note(text), Finding(text, text, text, text), Items([text]), grid, picture, flow]
    return Document(text, [Section(text, inner, text), Details(text, [Beside([text])])])


def test_users_text_stays_text_in_every_block(tmp_path):
    hostile = everywhere(f'"{SCRIPT}\x1b[2J[bold]')
    for html in (page_of(hostile), fragment_of(hostile.blocks, [SCRIPT])):
        assert "<script" not in html
        assert read(html, tmp_path).is_inert()
    assert read(page_of(hostile), tmp_path).text.count(SCRIPT) == 23
    shown = "\n".join(lines_of(hostile.blocks))
    assert "\x1b" not in shown
    assert shown.count("[bold]") == 12


def test_a_terminal_draws_nothing_leaves_out_the_pages_parts_and_ends_with_the_summary(tmp_path):
    drawn = []
    picture = Picture(lambda: drawn.append(1) or "data:image/png,", "a plot")
    blocks = [
        Summary("first", ["decide"]),
        Section("plots", [picture]),
        OnPage(["aside"]),
        Section("second", [Items(["item"]), Details("folded", ["more"])]),
    ]
    assert (lines_of(blocks), drawn) == (["second", "  item", "", "first", "  decide"], [])
    words = read(page_of(Document("title", blocks)), tmp_path).text.rpartition("title")[2].split()
    assert words == ["first", "decide", "plots", "aside", "second", "item", "folded", "more"]


def test_what_has_nothing_to_show_is_left_out_with_its_heading():
    empty = [Section("A", [None, "", Items([]), Details("B", [Grid(["C"])]), Flow([])])]
    assert lines_of(empty) == []
    assert page_of(Document("title", empty)) == page_of(Document("title", []))


def test_a_terminal_does_not_wait_for_matplotlib():
    modules = (
        "inpp.reports.card, inpp.reports.study.document, inpp.disclosures.boxes.wording.document"
    )
    code = f"import sys, {modules}; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_share_of_a_budget_is_of_what_adds_up_and_is_never_rounded_to_none_or_all():
    def spent(epsilon, left=1):
        return Spending(epsilon=epsilon, delta=1e-6, cap=5, left=left)

    assert round(share_used(spent(3)), 2) == round(0.185 / 0.463, 2)  # the ρ of each, and not 3 / 5
    openings = [describe_budget(each).partition(" of")[0] for each in map(spent, (0, 0.1, 4.995))]
    assert openings == ["0%", "Under 1%", "Over 99%"]
    assert describe_budget(spent(5, left=0)).startswith("100% of")
