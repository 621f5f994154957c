"""Walks two renderings of one input beside what is in use, to find what is drawn."""

import itertools
import json
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tacker_k8s_driver.rules.comparison import ABSENT


class Versions(NamedTuple):
    """Of an object or a field: two renderings of one input, and what is in use."""

    rendered: Any
    again: Any
    known: Any


# Takes a field's path and its differing texts, and returns the text that it is to have.
Decide = Callable[[str, Versions], str]


def shared_start(*versions: Sequence[object]) -> int:
    """Count the characters or items with which all of them begin."""
    columns = zip(*versions, strict=False)
    return sum(1 for _ in itertools.takewhile(lambda c: len(set(c)) == 1, columns))


def _likeness(item: Any, again: Any, other: Any, neighbours: list[Any]) -> int:
    """Count the constant fields that tell an item from its neighbours, in another."""
    if isinstance(item, str) and isinstance(again, str) and isinstance(other, str):
        return shared_start(item, again, other)
    if not all(isinstance(one, dict) for one in (item, again, other)):
        return 0
    return sum(
        value == again.get(key) == other.get(key)
        and sum(isinstance(n, dict) and n.get(key) == value for n in neighbours) == 1
        for key, value in item.items()
    )


def _counterpart(lists: Versions, position: int) -> Any:
    """Find an item in a known list that may have gained, lost or moved some."""
    rendered, again, known = lists
    if not isinstance(known, list) or not known:
        return ABSENT
    scores = [
        _likeness(rendered[position], again[position], k, rendered) for k in known
    ]
    is_in_place = len(known) == len(rendered) and scores[position] == max(scores)
    if max(scores):
        return known[position if is_in_place else scores.index(max(scores))]
    is_free = is_in_place and not any(
        _likeness(item, second, known[position], rendered)
        for item, second in zip(rendered, again, strict=True)
    )
    return known[position] if is_free else ABSENT


def _unordered(value: Any) -> Counter[str] | None:
    if isinstance(value, list):
        return Counter(json.dumps(item, sort_keys=True) for item in value)
    is_listing = isinstance(value, str) and len(set(value) & set(" ,\n")) > 0
    return Counter(value.replace(",", " ").split()) if is_listing else None


def walked(field: Versions, decide: Decide, path: str = "") -> Any:
    """Return the rendering, with a decision wherever the second one differs."""
    rendered, again, known = field
    if rendered == again or again is ABSENT:
        return rendered
    if (parts := _unordered(rendered)) and parts == _unordered(again):
        # Sprig's `keys` gives a mapping's keys in any order.
        return known if parts == _unordered(known) else rendered
    if isinstance(rendered, dict) and isinstance(again, dict):
        old = known if isinstance(known, dict) else {}
        return {
            key: walked(
                Versions(value, again.get(key, ABSENT), old.get(key, ABSENT)),
                decide,
                f"{path}.{key}",
            )
            for key, value in rendered.items()
        }
    if isinstance(rendered, list):
        if not isinstance(again, list) or len(again) != len(rendered):
            return rendered
        return [
            item
            if item == again[n]
            else walked(
                Versions(item, again[n], _counterpart(field, n)), decide, f"{path}[{n}]"
            )
            for n, item in enumerate(rendered)
        ]
    if isinstance(rendered, str) and isinstance(again, str):
        text = known if isinstance(known, str) else None
        return decide(path, Versions(rendered, again, text))
    return rendered if known is ABSENT else known


def _is_alike(*versions: Any) -> bool:
    """Say whether the versions of a field can be compared part by part."""
    if all(isinstance(version, dict) for version in versions):
        return True
    are_lists = all(isinstance(version, list) for version in versions)
    return are_lists and len({len(version) for version in versions}) == 1


def _by_part(decide: Callable[..., Any], *versions: Any) -> Any:
    if isinstance(versions[0], list):
        return [decide(*items) for items in zip(*versions, strict=True)]
    keys = dict.fromkeys(key for version in versions for key in version)
    decided = {
        k: decide(*(version.get(k, ABSENT) for version in versions)) for k in keys
    }
    return {key: value for key, value in decided.items() if value is not ABSENT}


def with_difference(deployed: Any, before: Any, after: Any, before_again: Any) -> Any:
    """Return what is deployed, changed as ``before`` is changed into ``after``."""
    if before == after:
        return deployed
    if _is_alike(deployed, before, after, before_again):
        return _by_part(with_difference, deployed, before, after, before_again)
    is_generated = before != before_again and not isinstance(after, dict | list)
    return deployed if is_generated and deployed is not ABSENT else after
