"""Code from the documentation, for tests and benchmarks to run."""

import re

from tests.server import ROOT


def python_blocks(page, url="http://localhost:8000"):
    """The page's Python examples, pointed at the service at `url`."""
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return [block.replace("http://localhost:8000", url) for block in blocks]
