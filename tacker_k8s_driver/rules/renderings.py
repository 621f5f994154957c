"""Tells what a chart's input changed from what the chart draws anew at each render.

Passwords, certificates and their checksums differ between two renders of the
same input. Such a field keeps the value that was deployed.
"""

import functools
import re
from collections.abc import Callable
from typing import Any

from tacker_k8s_driver.rules import comparison
from tacker_k8s_driver.rules.comparison import ABSENT

# Base64 is one word.
WORD = re.compile(r"([\w+/]+=*(?![\w+/]))")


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


def _paired(deployed: Any, rendered: Any) -> Any:
    """Line a deployed list up with a rendered one that has gained or lost items."""
    if not (isinstance(deployed, list) and isinstance(rendered, list)):
        return deployed
    old = comparison.by_identity("", deployed)
    return [
        old.get(n, item) for n, item in comparison.by_identity("", rendered).items()
    ]


def _by_word(rendered: str, again: str, deployed: str) -> str:
    """Keep the generated words of a text, such as a configuration file."""
    new, second, old = (WORD.split(version) for version in (rendered, again, deployed))
    if len(new) != len(second) or "-----BEGIN" in rendered:
        return deployed
    if len(new) != len(old):
        return rendered
    return "".join(n if n == s else o for n, s, o in zip(new, second, old, strict=True))


def with_generated_values(
    rendered: Any, again: Any, deployed: Any, *, is_secret: bool = False
) -> Any:
    """Return a rendering with the deployed value wherever ``again`` differs from it."""
    if rendered == again or deployed is ABSENT:
        return rendered
    if not _is_alike(rendered, deployed):
        deployed = _paired(deployed, rendered)
    if _is_alike(rendered, again, deployed):
        is_secret |= isinstance(rendered, dict) and rendered.get("kind") == "Secret"
        decide = functools.partial(with_generated_values, is_secret=is_secret)
        return _by_part(decide, rendered, again, deployed)
    if not is_secret and type(rendered) is type(again) is type(deployed) is str:
        return _by_word(rendered, again, deployed)
    return deployed


def with_difference(deployed: Any, before: Any, after: Any, before_again: Any) -> Any:
    """Return what is deployed, changed as ``before`` is changed into ``after``."""
    if before == after:
        return deployed
    if _is_alike(deployed, before, after, before_again):
        return _by_part(with_difference, deployed, before, after, before_again)
    is_generated = before != before_again and not isinstance(after, dict | list)
    return deployed if is_generated and deployed is not ABSENT else after
