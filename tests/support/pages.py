"""A written page, as a browser would take it."""

from html.parser import HTMLParser

SCRIPT = "<script>alert(1)</script>"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    def is_inert(self):
        return "script" not in self.tags and all(
            a.startswith("data:image/") for a in self.addresses
        )
