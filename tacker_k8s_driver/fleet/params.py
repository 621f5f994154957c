"""Compares an instance's parameters with a file's, and turns them into those."""

from typing import Any

from tacker_k8s_driver.model.fields import Json, each
from tacker_k8s_driver.package import customization
from tacker_k8s_driver.package.defaults import Defaults
from tacker_k8s_driver.package.edits import CONTENTS
from tacker_k8s_driver.package.request import RELEASES, RUN_TESTS
from tacker_k8s_driver.sources.editing import PINNED


def _filled(mapping: Any, *left_out: str) -> Json:
    items = mapping.items() if isinstance(mapping, dict) else ()
    return {k: v for k, v in items if v not in (None, [], {}) and k not in left_out}


def effective(params: Json, defaults: Defaults) -> Json:
    """Return what decides the objects, without the traces of how it was given."""
    merged = defaults.under(params)
    tidied = {
        customization.KEY: _filled(
            merged.get(customization.KEY), customization.REQUIRED
        ),
        RELEASES: list(map(_filled, each(merged, RELEASES))),
    }
    return _filled(merged | tidied, PINNED, RUN_TESTS)


def _replacing(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return dict.fromkeys(old) | {k: _replacing(old.get(k), v) for k, v in new.items()}


def patch_to(wanted: Json, present: Json) -> Json:
    """Return a JSON merge patch that leaves just ``wanted``.

    It gives the unchanged keys too, as a move to another package first drops some
    and adds others.
    """
    return dict(_replacing(dict.fromkeys(CONTENTS) | present, wanted))
