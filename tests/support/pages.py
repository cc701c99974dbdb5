"""A written page, as a browser would take it."""

import re
from html.parser import HTMLParser

SCRIPT = "<script>alert(1)</script>"


class Page(HTMLParser):
    """Every page that a test opens is held to having no empty table and no raw backticks."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], ""
        self.feed(path.read_text())
        tables = " ".join(self.tags).split("table")[1:]
        assert all("td" in table.split() for table in tables), "a table has no cells"
        assert not re.search(r"`[\w-][^`]*`", self.text), "backticks are shown"
        assert "<code>" not in self.text, "markup is shown"

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    def is_inert(self):
        return "script" not in self.tags and all(
            a.startswith("data:image/") for a in self.addresses
        )
