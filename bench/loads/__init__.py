"""Loads as people really have them: shared cores, changing shapes, and tiny calls."""
