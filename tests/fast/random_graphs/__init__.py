"""Seeded random graphs, on which tests/fast/differential compares `fast` with `exact`."""
