"""Says in one line what a deploy has made."""

import contextlib
from collections import Counter
from dataclasses import replace

from tacker_k8s_driver.cli import inputs
from tacker_k8s_driver.client.views import VnfInstance
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package import download
from tacker_k8s_driver.sources.stage import manifests_of


def _objects_by_kind(given: inputs.PackageInput) -> Counter[str]:
    """Tacker's API lists no objects, so they are counted in a rendering.

    The counts would be wrong for what must be fetched or needs the cluster's values.
    """
    request = inputs.with_stand_ins(given.request)
    is_fetched = any(map(download.is_url, given.artifacts.paths))
    if is_fetched or any(r.cluster_sources or r.chart_name for r in request.releases):
        return Counter()
    with contextlib.suppress(DriverError):
        stages = given.offline_stages(replace(request, creates_namespace=False))
        if not any(stage.release and stage.warnings for stage in stages):
            return Counter(manifest.ref.kind for manifest in manifests_of(stages))
    return Counter()


def of(given: inputs.PackageInput, instance: VnfInstance) -> str:
    counts = sorted(_objects_by_kind(given).items())
    parts = [
        ", ".join(f"{count} {kind}" for kind, count in counts),
        ", ".join(f"release {release.name}" for release in given.request.releases),
    ]
    where = f" in namespace {instance.namespace}" if instance.namespace else ""
    return f"Deployed{where}: {'; '.join(filter(None, parts)) or 'its files'}"
