"""In which order CNFs and sites take their turn."""

import fnmatch
import graphlib
from collections.abc import Collection, Iterable, Mapping, Sequence

Needs = Mapping[str, Collection[str]]


def cycle_in(needs: Needs) -> list[str]:
    """Return names of which each needs the next, and the last is the first."""
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        return list(reversed(error.args[1]))
    return []


def needed_first(needs: Needs) -> list[str]:
    """Otherwise the order stays. A cycle is cut, and an absent need is ignored."""
    ordered: list[str] = []
    left = list(needs)
    while left:
        free = (name for name in left if not set(needs[name]) & set(left))
        ordered.append(next(free, left[0]))
        left.remove(ordered[-1])
    return ordered


def matching(sites: Iterable[str], patterns: Collection[str]) -> list[str]:
    return [s for s in sites if any(fnmatch.fnmatchcase(s, p) for p in patterns)]


def in_waves(sites: Iterable[str], waves: Sequence[Collection[str]]) -> list[list[str]]:
    """A site is in the first wave that names it, or else in one more at the end."""
    left, found = list(sites), []
    for patterns in waves:
        found.append(matching(left, patterns))
        left = [site for site in left if site not in found[-1]]
    return [*found, left] if left else found
