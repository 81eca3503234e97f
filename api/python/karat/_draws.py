"""What decides a session's random numbers: its seed, and how many runs came before."""

import itertools
import weakref
from typing import Any


class Draws:
    """The runners of one session share this, so that no two runs draw the same numbers."""

    def __init__(self, seed: int) -> None:
        self.restart(seed)

    def restart(self, seed: int) -> None:
        self.sequence = (seed, itertools.count(1))  # one object, for threads to see whole

    def __reduce__(self) -> tuple[Any, ...]:
        return Draws, self.sequence[:1]


followers: weakref.WeakSet[Draws] = weakref.WeakSet()
"""Of the sessions that have no seed of their own, and so follow `karat.set_seed`."""
