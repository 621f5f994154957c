"""Asks the server by dry runs what an update would make of the objects that stand."""

import contextlib

from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.kube.errors import ApiError, Cause
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key
from tacker_k8s_driver.model.objects import Crd, KubeObject
from tacker_k8s_driver.rules import comparison, crds, fresh, managers
from tacker_k8s_driver.rules.changes import Change, Desired
from tacker_k8s_driver.rules.differ import Differ
from tacker_k8s_driver.rules.managers import FieldManagers
from tacker_k8s_driver.rules.merge import Scope


def is_worth_repeating(error: ApiError) -> bool:
    return error.transient and Cause.SILENT_WEBHOOK not in error.causes


def _unless_untrackable(error: ApiError) -> bool:
    """The server answers 500 for an object whose keys are missing or repeated."""
    return is_worth_repeating(error) and error.status != 500


def _is_invalid(error: ApiError) -> bool:
    return error.status == 422 and Cause.WEBHOOK_OR_POLICY not in error.causes


class UpdateChecks:
    """Notes the answers in the differ's ``observed``, and refusals in ``refused``."""

    def __init__(
        self, op: Operation, differ: Differ, refused: dict[Key, ApiError]
    ) -> None:
        self._op, self._differ, self._refused = op, differ, refused
        self._observed = differ.observed
        self._created: dict[Key, KubeObject | None] = {}
        self._patched: dict[Key, tuple[Change, KubeObject | ApiError]] = {}

    def learn_of(self, desired: Desired, live: KubeObject) -> None:
        """Ask what a merge needs to know, and the object does not tell."""
        is_ours = self._op.owns(live) or isinstance(live, Crd)
        if self._differ.policy.scope is Scope.NOTHING or not is_ours:
            return
        with contextlib.suppress(ApiError):  # the merge then does without
            if isinstance(live, Crd):
                self._read_resources(desired, live)
            elif not FieldManagers.of(live).is_tracked and comparison.has_list(
                comparison.writable(live.raw)
            ):
                tracked = self._op.cluster.dry_run_apply(live.ref, _unless_untrackable)
                keyed = managers.with_list_keys(live, tracked)
                self._observed.live[desired.ref.key] = keyed

    def _read_resources(self, desired: Desired, live: Crd) -> None:
        body, stored = desired.manifest.body, crds.storage_version(live.raw)
        takes_away = (
            crds.lacking(body, live.raw) or crds.storage_version(body) != stored
        )
        if not takes_away or (
            desired.is_as_before and not crds.lacking(live.raw, body)
        ):
            return
        for resource in (
            r for r in live.resources if r.api_version.endswith(f"/{stored}")
        ):
            kind = resource.ref
            self._op.cluster.discovery.expect([resource])
            found, _ = self._op.cluster.snapshot(kind, retry=is_worth_repeating)
            self._observed.resources[desired.ref.key] = found

    def create(self, desired: Desired) -> KubeObject | None:
        """Return it as a fresh install would make it, if the server will tell."""
        key = desired.ref.key
        if key not in self._created and fresh.can_be_renamed(desired.ref):
            body = fresh.renamed(desired.manifest).body
            try:
                created = self._op.cluster.dry_run_create(body, is_worth_repeating)
            except ApiError:
                created = None  # a quota is full, or the object itself has the port
            self._created[key] = created
        return self._created.get(key)

    def _patch(self, change: Change) -> KubeObject | ApiError:
        try:
            return self._op.cluster.dry_run_patch(
                change.ref, change.patch, is_worth_repeating
            )
        except ApiError as error:
            return error

    def begin(self, change: Change) -> None:
        self._patched[change.ref.key] = change, self._patch(change)

    def begun(self) -> list[Change]:
        """Return the changes that are yet to be finished."""
        return [change for change, _ in self._patched.values()]

    def finish(self, change: Change) -> None:
        """Compare the patch's outcome with a fresh install, and note the verdict."""
        _, first = self._patched.pop(change.ref.key)
        outcome: KubeObject | ApiError | None = first
        key, desired, live = change.ref.key, change.desired, change.live
        assert desired
        assert live
        if self._is_in_doubt(change, first) and (created := self.create(desired)):
            outcome = self._corrected(change, desired, live, created, first)
        if isinstance(outcome, KubeObject):
            self._observed.predicted[key] = outcome
        elif outcome:
            self._note_refusal(desired, outcome)

    def _is_in_doubt(self, change: Change, outcome: KubeObject | ApiError) -> bool:
        if isinstance(outcome, ApiError):
            return _is_invalid(outcome)
        is_new = not (change.desired and change.desired.is_as_before)
        live = change.live.raw if change.live else {}
        return bool(
            is_new or change.fields or comparison.differing_fields(live, outcome.raw)
        )

    def _corrected(
        self,
        change: Change,
        desired: Desired,
        live: KubeObject,
        created: KubeObject,
        outcome: KubeObject | ApiError,
    ) -> KubeObject | ApiError | None:
        """Return the outcome of a patch that has what admission does on CREATE."""
        key, manifest = change.ref.key, desired.manifest
        patched = outcome if isinstance(outcome, KubeObject) else None
        dry_runs = fresh.dry_runs(manifest, live, created, patched)
        patch = self._differ.merged(desired, live, dry_runs).patch
        if not comparison.same(patch, change.patch):
            self._observed.dry_runs[key] = dry_runs
            if not patch:
                return None
            outcome = self._patch(self._differ.change(desired))
        if isinstance(outcome, ApiError):
            return outcome
        dry_runs = fresh.dry_runs(manifest, live, created, outcome)
        if ignored := self._differ.merged(desired, live, dry_runs).ignored:
            self._observed.immutable[key] = (
                f"{', '.join(ignored)} is immutable: the API server ignores its change"
            )
            return None
        return outcome

    def _note_refusal(self, desired: Desired, error: ApiError) -> None:
        key = desired.ref.key
        if error.status == 404:
            self._observed.live[key] = None
        elif _is_invalid(error) and self._is_valid_if_new(desired, error):
            self._observed.immutable[key] = str(error)
        else:
            if error.lacks_right:
                self._observed.unasked.add(key)
            self._refused[key] = error

    def _is_valid_if_new(self, desired: Desired, refusal: ApiError) -> bool:
        """Such an object has a change to an immutable field."""
        # A Service's own port or address is in the way of a new one.
        is_service = kinds.is_a(desired.ref, kinds.SERVICE)
        if self.create(desired) or (is_service and Cause.IMMUTABLE in refusal.causes):
            return True
        try:
            self._op.cluster.dry_run_create(desired.manifest.body, is_worth_repeating)
        except ApiError as error:
            return error.status == 409 or Cause.QUOTA in error.causes
        return True
