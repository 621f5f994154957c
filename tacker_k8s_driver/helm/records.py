"""The record that Helm keeps of each revision of a release, the same in Helm 3 and 4.

It is the release as JSON, gzipped and in base64, in a Secret.
"""

import base64
import gzip
import io
import itertools
import json
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Self

from tacker_k8s_driver.helm import archive
from tacker_k8s_driver.helm.values import Path
from tacker_k8s_driver.model.fields import Json, View, mapping, number, parts, text
from tacker_k8s_driver.model.objects import KubeObject, Secret, as_revision
from tacker_k8s_driver.model.problems import DriverError, Problem

# Helm copies a revision's labels to the next. So this one equals the label
# ``version`` only on a revision that the driver stored.
STORED_AS = "tacker-k8s-driver/helm-revision"
DEPLOYED, SUPERSEDED, FAILED = "deployed", "superseded", "failed"
UNINSTALLING, UNINSTALLED = "uninstalling", "uninstalled"
SUCCEEDED = "Succeeded"
_SECRET_PATHS = "tacker_k8s_driver_secret_paths"


def timestamp() -> str:
    return datetime.now(UTC).isoformat().replace("+00:00", "Z")


def selector(name: str) -> str:
    return f"owner=helm,name={name}"


class HookEntry(View):
    path = text("path")
    manifest = text("manifest")
    kind = text("kind")
    name = text("name")
    phase = text("last_run.phase")
    _began = text("last_run.started_at")
    _ended = text("last_run.completed_at")

    @property
    def run_times(self) -> tuple[str, str] | None:
        """When it began and ended, as ``creationTimestamp`` would say it."""
        try:
            began, ended = (
                datetime.fromisoformat(time)
                .astimezone(UTC)
                .strftime("%Y-%m-%dT%H:%M:%SZ")
                for time in (self._began, self._ended)
            )
        except (ValueError, OverflowError):
            return None
        return began, ended


class HelmRelease(View):
    """What ``helm install -o json`` prints, and what a record holds."""

    name = text("name")
    namespace = text("namespace")
    number = number("version")
    status = text("info.status")
    first_deployed = text("info.first_deployed")
    manifest = text("manifest")
    hooks = parts(HookEntry, "hooks")
    values = mapping("config")
    chart_name = text("chart.metadata.name")
    chart_version = text("chart.metadata.version")
    _templates = parts(View, "chart.templates")
    # The driver's addition, since a record lacks the subcharts. Helm ignores it.
    chart_digest = text("tacker_k8s_driver_chart_digest")
    # Another: a digest of the patches, images and pull secrets that it was made with.
    customization = text("tacker_k8s_driver_customization")

    def has_chart_of(self, other: "HelmRelease") -> bool:
        """A chart under development may change and keep its version."""

        def templates(release: HelmRelease) -> Json:
            return {
                str(t.raw.get("name")): t.raw.get("data") for t in release._templates
            }

        return (self.chart_label, templates(self)) == (
            other.chart_label,
            templates(other),
        )

    @property
    def is_marked(self) -> bool:
        """Helm drops the driver's additions whenever it writes a record itself."""
        return _SECRET_PATHS in self.raw

    @property
    def secret_paths(self) -> frozenset[Path]:
        """The values that came from a Secret."""
        return frozenset(map(tuple, self.raw.get(_SECRET_PATHS, ())))

    @property
    def chart_label(self) -> str:
        return f"{self.chart_name}-{self.chart_version}"

    def with_fields(self, **fields: Any) -> Self:
        return type(self)(self.raw | fields)

    def with_digest(self, digest: str) -> Self:
        return self.with_fields(tacker_k8s_driver_chart_digest=digest)

    def with_customization(self, digest: str) -> Self:
        return self.with_fields(tacker_k8s_driver_customization=digest)

    def with_secret_paths(self, paths: Iterable[Path]) -> Self:
        return self.with_fields(**{_SECRET_PATHS: sorted(map(list, paths), key=str)})

    def with_info(self, **fields: str) -> Self:
        return self.with_fields(info=self.raw.get("info", {}) | fields)

    def with_hook(self, index: int, **fields: Any) -> Self:
        hooks = [hook.raw for hook in self.hooks]
        hooks[index] = hooks[index] | fields
        return self.with_fields(hooks=hooks)

    def as_secret(self, labels: Json) -> Json:
        # Told that it was applied on the client's side, Helm 4 upgrades it so too,
        # and meets no conflict with our field manager.
        packed = gzip.compress(json.dumps(self.raw | {"apply_method": "csa"}).encode())
        own = {"owner": "helm", "name": self.name, "status": self.status}
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "helm.sh/release.v1",
            "metadata": {
                "name": f"sh.helm.release.v1.{self.name}.v{self.number}",
                "namespace": self.namespace,
                "labels": labels | own | {"version": str(self.number)},
            },
            "data": {"release": base64.b64encode(base64.b64encode(packed)).decode()},
        }


@dataclass(frozen=True)
class Revision:
    secret: KubeObject

    @property
    def number(self) -> int:
        return as_revision(self.secret.labels.get("version", ""))

    @property
    def status(self) -> str:
        return str(self.secret.labels.get("status"))

    @property
    def is_pending(self) -> bool:
        return self.status.startswith("pending-")

    @property
    def was_deployed(self) -> bool:
        return self.status in (DEPLOYED, SUPERSEDED, UNINSTALLING)

    @property
    def is_by_driver(self) -> bool:
        return self.secret.labels.get(STORED_AS) == str(self.number)

    @cached_property
    def release(self) -> HelmRelease:
        try:
            encoded = Secret(self.secret.raw).data["release"]
            packed = base64.b64decode(base64.b64decode(encoded))
            # A record that unpacks to more is cut short, and so is no JSON.
            unpacked = gzip.GzipFile(fileobj=io.BytesIO(packed)).read(archive.LARGEST)
            return HelmRelease(json.loads(unpacked))
        except (KeyError, ValueError, OSError, EOFError, RecursionError, zlib.error):
            reason = "holds no readable Helm release"
            raise DriverError(Problem(reason, subject=str(self.secret.ref))) from None


def history(secrets: Iterable[KubeObject]) -> list[Revision]:
    return sorted(map(Revision, secrets), key=lambda revision: revision.number)


def last_deployed(revisions: Sequence[Revision]) -> Revision | None:
    """Nothing is, once ``helm uninstall --keep-history`` has ended the release."""
    since = itertools.takewhile(lambda r: r.status != UNINSTALLED, reversed(revisions))
    return next((revision for revision in since if revision.was_deployed), None)


def in_effect(revisions: Sequence[Revision]) -> list[Revision]:
    """Return the last deployed revision, and the later ones, perhaps half applied."""
    deployed = last_deployed(revisions)
    return [r for r in revisions if not deployed or r.number >= deployed.number]
