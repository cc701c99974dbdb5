"""The studies that `inpp demo` runs."""

import tempfile
from pathlib import Path

from inpp.study.arguments import takes
from inpp.study.demos import digit_reader, hospitals
from inpp.study.options.local import Demo
from inpp.study.results import Result


@takes(Demo)
def demo(options: Demo) -> Result:
    out = Path(options.out or tempfile.mkdtemp(prefix="inpp-demo-"))
    return digit_reader.run(out, options) if options.digits else hospitals.run(out, options)
