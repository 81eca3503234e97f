"""Protobuf by hand, for files that no encoder would write."""


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, contents):
    """A length-delimited field."""
    return varint(number << 3 | 2) + varint(len(contents)) + contents


def group(number, contents, end=None):
    """Fields between a start tag and an end tag, which has the same number unless `end` differs."""
    return varint(number << 3 | 3) + contents + varint((end or number) << 3 | 4)
