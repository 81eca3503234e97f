"""The examples in docs/, so that tests run them as they are printed."""

import re

from support.paths import ROOT


def python_example(page, heading):
    """The first block of Python after a heading."""
    pattern = rf"^#+ {re.escape(heading)}$.*?```python\n(.*?)```"
    return re.search(pattern, (ROOT / "docs" / page).read_text(), re.S | re.M)[1]
