"""Keeps Python's garbage collector from walking the same objects again and again."""

import functools
import gc

# A full collection comes after about 120 times this. With Python's 700, an
# operation on 10,000 objects spends a tenth of its CPU time in them. A higher
# number would keep the garbage of past operations for longer.
_NEW_OBJECTS_TO_A_COLLECTION = 10_000


def spare_what_is_imported() -> None:
    """Or each full collection walks all of Tacker, for 0.3 s."""
    gc.freeze()


@functools.cache
def tune_collector() -> None:
    spare_what_is_imported()
    gc.set_threshold(_NEW_OBJECTS_TO_A_COLLECTION)
