"""Where the product's source is."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = sorted(
    {path.parent.name for path in ROOT.glob("*/__init__.py")} - {"benchmarks", "tests"}
)
