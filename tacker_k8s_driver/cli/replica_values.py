"""Finds the chart value that sets each workload's replicas, by trying likely ones."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tacker_k8s_driver.cli import inputs
from tacker_k8s_driver.helm import values
from tacker_k8s_driver.helm.archive import Chart
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.objects import Controller
from tacker_k8s_driver.package import values_files
from tacker_k8s_driver.package.request import Release
from tacker_k8s_driver.sources.stage import manifests_of

_LIKELY = re.compile(r"replica|^(count|size|instances)$", re.I)


def _candidates(given: inputs.PackageInput, release: Release) -> Iterator[str]:
    tree = Chart(given.artifacts.read(release.chart_file)).default_values()
    for path in release.values_files:
        layer = values_files.chart_values(
            path, given.artifacts.read(path), given.settings
        )
        tree = values_files.overlaid(tree, layer)
    for steps, value in values.leaves(tree):
        is_plain = all(isinstance(s, str) and re.fullmatch(r"[-\w]+", s) for s in steps)
        may_count = value is None or type(value) is int
        if is_plain and may_count and _LIKELY.search(str(steps[-1])):
            yield ".".join(map(str, steps))


def _counts(given: inputs.PackageInput, release: Release) -> dict[Ref, int | None]:
    request = replace(given.request, files=(), releases=(release,), declared={})
    return {
        manifest.ref: manifest.view.written_replicas
        for manifest in manifests_of(given.offline_stages(request, is_partial=True))
        if isinstance(manifest.view, Controller)
    }


def find(given: inputs.PackageInput, release: Release) -> dict[Ref, str]:
    """Leave out a value that sets several workloads, which could not scale apart."""
    before = _counts(given, release)
    # Odd, since a chart with a quorum may refuse an even count.
    probe = (max(filter(None, before.values()), default=1) + 1) | 1
    found: dict[Ref, str] = {}
    for path in _candidates(given, release):
        after = _counts(given, replace(release, values=(f"{path}={probe}",)))
        changed = [ref for ref in before if after.get(ref, before[ref]) != before[ref]]
        if len(changed) == 1 and after[changed[0]] == probe:
            found.setdefault(changed[0], path)
    return found
