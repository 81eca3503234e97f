"""Protobuf by hand, for files that no encoder would write."""


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, contents):
    """A length-delimited field."""
    return varint(number << 3 | 2) + varint(len(contents)) + contents
