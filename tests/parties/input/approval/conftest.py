import pytest


@pytest.fixture(autouse=True)
def without_plots(monkeypatch):
    """They are most of an approval's time, and other tests look at them."""
    monkeypatch.setattr("inpp.rendering.plots.draw", lambda *paint, **size: "data:image/png,")
