import re
from pathlib import Path

PAGE = Path(__file__).resolve().parents[3] / "docs" / "label-sets.md"


def test_the_examples_on_the_library_page_run_and_hold_what_they_assert():
    examples = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    assert any("Conv2d" in example for example in examples)
    assert all("assert" in example for example in examples)
    exec("\n".join(examples), {})
