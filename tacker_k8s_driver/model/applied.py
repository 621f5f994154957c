"""What the cluster's record of a revision holds. It is stored, so it may only grow.

A release's objects are not here, as Helm's own record has them.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Self, TypeVar

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import (
    Field,
    Json,
    View,
    flag,
    mapping,
    number,
    part,
    parts,
    text,
    texts,
)
from tacker_k8s_driver.model.keys import Key, Ref

Value = TypeVar("Value")


def key_text(key: Key) -> str:
    return "/".join(key)


def with_text_keys(by_key: Mapping[Key, Value]) -> dict[str, Value]:
    return {key_text(key): by_key[key] for key in sorted(by_key)}


def as_texts(keys: Iterable[Key]) -> list[str]:
    return sorted(map(key_text, keys))


def _key(written: str) -> Key:
    return Key(*written.split("/", 3))


def _keys(path: str) -> Field[frozenset[Key]]:
    return Field(path, lambda value: frozenset(map(_key, value or ())))


def _by_key(path: str) -> Field[dict[Key, Any]]:
    return Field(path, lambda value: {_key(k): v for k, v in (value or {}).items()})


def _release(path: str) -> Field[Ref | None]:
    return Field(
        path, lambda name: kinds.RELEASE.within(*name.split("/")) if name else None
    )


class AppliedObject(View):
    body = mapping("body")
    file = text("file")
    line = number("line")
    wave = number("wave")


class AppliedStage(View):
    """The files, a chart's crds/, or a release."""

    objects = parts(AppliedObject, "objects")
    crds_of = _release("crdsOf")
    release = _release("release")
    # The values that hold its replicas, which a scale changes.
    count_paths = texts("countPaths")
    # It has the site's patches or mirrors, which an upgrade by hand drops.
    is_customized = flag("customized")
    _generated = _by_key("generated")

    @property
    def generated(self) -> dict[Key, list[str]] | None:
        """The keys that its chart generates, by Secret; None if that is unknown."""
        return self._generated if "generated" in self.raw else None


class SiteValue(View):
    """A key of a ConfigMap or Secret, as it was read."""

    key = text("key")
    digest = text("digest")
    _kind = text("kind")
    _namespace = text("namespace")
    _name = text("name")

    @property
    def ref(self) -> Ref:
        return Ref("v1", self._kind, self._namespace, self._name)


class AppliedRevision(View):
    vnfd_id = text("vnfdId")
    stages = parts(AppliedStage, "stages")
    # Its files could not be read, so only a restore point may hold it.
    is_partial = flag("partial")
    # Its files have site values that may never have run; also only in a restore point.
    is_doubtful = flag("doubtful")
    # For each workload that an aspect scales: ``initial``, and ``steps`` by aspect.
    scaling = _by_key("scaling")
    site_values = parts(SiteValue, "siteValues")
    # Those that this revision or an earlier one has filled in.
    variables = texts("variables")
    # By Secret, its generated keys as an operation last saw them.
    passwords = _by_key("passwords")
    # The UID of each claim.
    claims = _by_key("claims")
    has_run = _keys("hasRun")
    has_edits = _keys("hasEdits")
    # A release's objects and generated keys that updates have dropped: each has the
    # ``body`` with which it last ran, and the ``revision`` that last had it.
    retired = _by_key("retired")
    number = number("revision")

    def with_fields(self, **fields: Any) -> Self:
        """Empty fields are left out, so that equal revisions are stored alike."""
        return type(self)({k: v for k, v in (self.raw | fields).items() if v})

    @property
    def is_what_ran(self) -> bool:
        return not (self.is_partial or self.is_doubtful)

    @property
    def releases(self) -> list[Ref]:
        return [stage.release for stage in self.stages if stage.release]


class RestorePoint(View):
    """What ran just before an update's first write."""

    revision = part(AppliedRevision, "revision")
    # The number of each release's deployed revision, by its name.
    releases = mapping("releases")
    # Objects that did not run as that revision has them.
    bodies: Field[dict[Key, Json]] = _by_key("bodies")
    # Those whose state is noted here, and those among them that had drifted.
    seen = _keys("seen")
    drifted = _keys("drifted")
    not_ready = _keys("notReady")
    missing = _keys("missing")
    # Jobs and Pods that run once: the UID of each that had finished, else null.
    one_time = _by_key("oneTime")
