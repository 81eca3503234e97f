"""The tables of ops/fast/backend.c name operators in strings, where a typo would lose a path."""

import re

from support import ROOT, karat_json

DOMAINS = {'""': "ai.onnx", "MICROSOFT": "com.microsoft"}


def test_each_operator_in_the_tables_exists():
    source = (ROOT / "ops/fast/backend.c").read_text()
    rows = re.findall(r"\{([^{},]+),\s*NAMES\(([^)]*)\)", source)
    assert len(rows) == source.count('NAMES("')
    listed = {(DOMAINS[domain], name) for domain, names in rows for name in names.split('"')[1::2]}
    assert not listed - {(each["domain"], each["name"]) for each in karat_json("ops")}
