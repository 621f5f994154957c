"""Leads from an error of the driver or the cluster to the option that mends it."""

import re
from collections.abc import Iterable

from tacker_k8s_driver.cli import output

NEEDS_CONDUCTOR = "v2 needs tacker-k8s-conductor in place of every tacker-conductor"
_HINTS = {
    r'namespaces "[^"]+" not found': (
        "Give --create-namespace to create the namespace that -n names."
    ),
    '"replace": true': 'Give --replace for "replace": true.',
}


def tell(errors: Iterable[str]) -> None:
    text = "\n".join(errors)
    for pattern, hint in _HINTS.items():
        if re.search(pattern, text):
            output.remark(hint)
