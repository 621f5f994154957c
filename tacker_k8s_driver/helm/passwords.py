"""Reads which of its own passwords a chart of Bitnami's wants back for an upgrade."""

import re
from typing import NamedTuple

from tacker_k8s_driver.helm import values
from tacker_k8s_driver.helm.values import Path

_TEMPLATE = re.compile(r"execution error at \(([^:)]+)[^)]*\):\s*PASSWORDS ERROR")
_ASKED = re.compile(
    r"'([-\w.]+)' must not be empty, please add [^\n]*\s+export \w+=\$\(kubectl get "
    r"secret --namespace \S+ (\S+) -o jsonpath=\"\{\.data\.([-\w.]+)\}"
)


class Asked(NamedTuple):
    path: Path
    # Where the chart has put it.
    secret: str
    key: str


def asked_in(refusal: str) -> list[Asked]:
    if not (template := _TEMPLATE.search(refusal)):
        return []
    # A subchart names the value as it sees it.
    subcharts = re.findall(r"/charts/([^/]+)", template[1].rpartition("/templates/")[0])
    return [
        Asked((*subcharts, *values.path_of(path)), secret, key)
        for path, secret, key in _ASKED.findall(refusal)
        if values.is_path(path)
    ]
