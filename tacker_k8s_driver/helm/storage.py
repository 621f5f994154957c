"""Reads the revisions that Helm keeps in Secrets, the same in Helm 3 and 4."""

import base64
import gzip
import json
from dataclasses import dataclass

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.rules.ownership import labels


def selector(name: str) -> str:
    return f"owner=helm,name={name}"


@dataclass(frozen=True)
class Revision:
    secret: Json

    @property
    def number(self) -> int:
        return int(labels(self.secret)["version"])

    @property
    def status(self) -> str:
        return labels(self.secret)["status"]

    def release(self) -> Json:
        packed = base64.b64decode(base64.b64decode(self.secret["data"]["release"]))
        return dict(json.loads(gzip.decompress(packed)))


def history(secrets: list[Json]) -> list[Revision]:
    return sorted(map(Revision, secrets), key=lambda revision: revision.number)


def last_good(revisions: list[Revision]) -> Revision | None:
    """Return the latest revision that was ever deployed whole."""
    good = ("deployed", "superseded", "uninstalling")
    return next((r for r in reversed(revisions) if r.status in good), None)
