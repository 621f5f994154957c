"""What the cluster serves, asked group by group so a dead APIService harms no other."""

import difflib
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from urllib.parse import quote

from tacker_k8s_driver.deadline import pauses
from tacker_k8s_driver.kube.connection import Connection, ShouldRetry, if_transient
from tacker_k8s_driver.kube.errors import UNUSABLE, ApiError
from tacker_k8s_driver.model.fields import Json, each
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.kinds import Resource
from tacker_k8s_driver.model.problems import DriverError

# Where the kinds of the removed group "extensions" went.
_SUCCESSORS = {"extensions": ("apps", "networking.k8s.io", "policy")}
# Every cluster has them, so a record is read without waiting for discovery.
_SECRETS = Resource("v1", "Secret", "secrets", True, frozenset())
_Kinds = dict[str, Resource]


def _root(api_version: str) -> str:
    return f"/{'apis' if '/' in api_version else 'api'}/{quote(api_version)}"


class Discovery:
    """The kinds that one cluster serves, or is about to, and their paths."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._served: dict[str, _Kinds] = {}
        self._under_way: dict[tuple[str, ShouldRetry], Future[_Kinds]] = {}
        self._expected: dict[tuple[str, str], Resource] = {}

    def _get(self, path: str, retry: ShouldRetry = if_transient) -> Json:
        try:
            return self._connection.call(
                self._connection.sender("GET", path), None, retry
            )
        except ApiError as error:
            if error.status != 404:
                raise
            return {}

    def _ask(self, api_version: str, retry: ShouldRetry) -> _Kinds:
        if (served := self._served.get(api_version)) is None:
            served = self._served[api_version] = {
                entry["kind"]: Resource(
                    api_version,
                    entry["kind"],
                    entry["name"],
                    entry["namespaced"],
                    frozenset(entry["verbs"] or ()),
                )
                for entry in each(self._get(_root(api_version), retry), "resources")
                if "/" not in entry["name"]
            }
        return served

    def _ask_or_join(self, api_version: str, retry: ShouldRetry) -> _Kinds:
        """Watches begin together, so they share one request and its outcome.

        Behind a lock, each would wait out a silent server in turn.
        """
        own: Future[_Kinds] = Future()
        shared = self._under_way.setdefault((api_version, retry), own)
        if shared is own:
            try:
                own.set_result(self._ask(api_version, retry))
            except BaseException as error:
                own.set_exception(error)
            del self._under_way[api_version, retry]
        return shared.result()

    def _kinds(self, api_version: str, retry: ShouldRetry = if_transient) -> _Kinds:
        if (served := self._served.get(api_version)) is None:
            ask = partial(self._ask_or_join, api_version, retry)
            served = self._connection.workers.run(ask)
        if api_version == "v1" and not served:
            # Or a load balancer that answers 404 would have every object "gone".
            raise ApiError(UNUSABLE, f"{self._connection.url} serves no Kubernetes API")
        return served

    def load(self, refs: Iterable[Ref]) -> None:
        """Ask for these kinds' groups all at once, and not later one by one."""
        needed = [ref.api_version for ref in refs]
        if not (versions := sorted(set(needed) - self._served.keys())):
            return
        self._connection.expect_requests(len(needed))
        outcomes = self._connection.workers.each(self._kinds, versions)
        for version, outcome in zip(versions, outcomes, strict=True):
            if isinstance(outcome, DriverError):
                raise DriverError(f"cannot ask the cluster about {version}: {outcome}")

    def expect(self, resources: Iterable[Resource]) -> None:
        """Note kinds that are about to be served."""
        self._expected |= {(r.api_version, r.kind): r for r in resources}

    def wait_until_served(self, resources: Iterable[Resource]) -> None:
        """Discovery lags a moment behind a CRD that is established."""
        backoff, deadline = pauses(), self._connection.deadline
        for resource in resources:
            kind = resource.ref
            self._served.pop(kind.api_version, None)
            while not self.serves(kind) and deadline.remaining:
                deadline.sleep(next(backoff))
                del self._served[kind.api_version]

    def server_version(self) -> str:
        return str(self._get("/version").get("gitVersion"))

    def kinds_in_group(self, group: str) -> list[Resource]:
        """Return each kind of a group once, under the version that it prefers."""
        found: _Kinds = {}
        for version in self._versions_of(group):
            found = self._kinds(version) | found
        return list(found.values())

    def _versions_of(self, group: str) -> list[str]:
        listed = each(self._get(f"/apis/{quote(group)}"), "versions")
        return [version["groupVersion"] for version in listed]

    def serves(self, ref: Ref) -> bool:
        return ref.kind in self._kinds(ref.api_version)

    def find(self, ref: Ref) -> Resource | None:
        served = self._kinds(ref.api_version).get(ref.kind)
        return served or self._expected.get((ref.api_version, ref.kind))

    def path(self, ref: Ref) -> str:
        """Return the path of an object, or of its collection if it has no name."""
        is_secret = (ref.api_version, ref.kind) == (_SECRETS.api_version, _SECRETS.kind)
        if not (resource := _SECRETS if is_secret else self.find(ref)):
            raise ApiError(
                404, f"the cluster serves no {ref.kind} in {ref.api_version}"
            )
        inside = ref.namespace and resource.namespaced
        parts = ["namespaces", ref.namespace] if inside else []
        parts += filter(None, (resource.plural, ref.name))
        return "/".join([_root(ref.api_version), *(quote(p, safe="") for p in parts)])

    def _versions_serving(self, ref: Ref) -> list[str]:
        groups = (ref.group or "apps", *_SUCCESSORS.get(ref.group, ()))
        versions = ["v1", *(v for group in groups for v in self._versions_of(group))]
        return [version for version in versions if ref.kind in self._kinds(version)]

    def current(self, ref: Ref) -> Ref | None:
        """Return the object under a version that is still served, if its kind is."""
        if self.find(ref):
            return ref
        moved = (replace(ref, api_version=v) for v in self._versions_serving(ref))
        groups = (ref.group, *_SUCCESSORS.get(ref.group, ()))
        return next((other for other in moved if other.group in groups), None)

    def why_unknown(self, ref: Ref) -> str:
        expected = [version for version, kind in self._expected if kind == ref.kind]
        if versions := dict.fromkeys([*self._versions_serving(ref), *expected]):
            served = ", ".join(versions)
            return f"{ref.api_version} is not served for this kind; use {served}"
        reason = f"the cluster serves no kind {ref.kind} in {ref.api_version}"
        if near := difflib.get_close_matches(ref.kind, self._kinds(ref.api_version), 1):
            return f"{reason}; did you mean {near[0]}?"
        return f"{reason}, and the package has no CustomResourceDefinition for it"

    def namespaced_kinds(self) -> list[Ref]:
        """Return every kind that a Namespace can hold. Raises if a group is down."""

        def unless_down(error: ApiError) -> bool:
            return error.transient and error.status != 503

        groups = each(self._get("/apis"), "groups")
        versions = ["v1", *(v["groupVersion"] for g in groups for v in g["versions"])]
        found: dict[tuple[str, str], Ref] = {}
        for served in self._connection.workers.gather(
            lambda version: self._kinds(version, unless_down), versions
        ):
            for resource in served.values():
                if resource.namespaced and {"list", "delete"} <= resource.verbs:
                    found.setdefault(resource.ref.group_kind, resource.ref)
        return list(found.values())
