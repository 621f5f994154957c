"""An update on v2: a ``change_vnfpkg``, a modify, or one that a heal carries.

Tacker stores the instance only with COMPLETED, after the package's last script. So a
revision is committed in memory, and the way back is kept until that script has run.
"""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

from tacker.sol_refactored.common import exceptions

from tacker_k8s_driver.host import outcomes
from tacker_k8s_driver.host.store import utc_now
from tacker_k8s_driver.host.v2 import info as infos
from tacker_k8s_driver.host.v2 import properties
from tacker_k8s_driver.host.v2.call import Call
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.operations import goal, update
from tacker_k8s_driver.operations.result import Outcome, Result
from tacker_k8s_driver.package import v2, v2_updates
from tacker_k8s_driver.package.request import Request, release_names
from tacker_k8s_driver.package.update import Update
from tacker_k8s_driver.rules import revisions
from tacker_k8s_driver.rules.revisions import InstanceRevision, PastUpdates


class Packages(Protocol):
    """What Tacker must be told of the package that an update moves to."""

    # It is left when the package's last script has run, or has failed.
    after_scripts: ExitStack

    def hold(self, vnfd_id: str) -> None:
        """Keep it from being deleted."""

    def move_to(self, vnfd_id: str) -> None:
        """Give the instance its id and its facts, in memory."""


class PendingRevisions:
    """``committed`` is what the instance is to store, once there is a new revision."""

    is_committed = False
    # Every update of a v2 instance has left a record, which tells better.
    past_updates = PastUpdates()

    def __init__(self, call: Call, packages: Packages) -> None:
        self._call, self._packages = call, packages
        self.committed: list[InstanceRevision] = []

    @cached_property
    def history(self) -> list[InstanceRevision]:
        return self._call.instance.revisions

    def _stamped(self, planned: Sequence[InstanceRevision]) -> list[InstanceRevision]:
        package = self._call.instance.package(planned[-1].vnfd_id)
        new = replace(
            planned[-1],
            software_version=package.software_version,
            time=revisions.stamp(utc_now()),
            operation_id=self._call.operation_id,
        )
        return [*planned[:-1], new]

    def reserve(self, history: Sequence[InstanceRevision]) -> None:
        revisions.to_stored(self._stamped(history))
        self._packages.hold(history[-1].vnfd_id)

    def commit(self, history: Sequence[InstanceRevision], result: Result) -> None:
        try:
            self._packages.move_to(history[-1].vnfd_id)
        except exceptions.SolException as error:
            raise DriverError(f"Tacker's record cannot take it: {error}") from None
        self.committed = self._stamped(history)

    def close_once_stored(self, rest: ExitStack) -> None:
        self._packages.after_scripts.enter_context(rest)


def with_properties(call: Call, asked: Update, given: Mapping[str, Any]) -> Update:
    def request_of(update: Update) -> Request:
        definition = call.instance.definition
        target = goal.target_revision(definition, update, call.instance.revisions)
        return definition.defaults_of(target.vnfd_id).request(target.params)

    try:
        return properties.added_to(asked, given, request_of, call.properties)
    except DriverError as error:
        return replace(asked, problems=error.problems)


def of_change(call: Call) -> Update:
    instance = call.instance
    try:
        params = instance.definition.defaults_of(instance.vnfd_id).under(
            instance.params
        )
    except DriverError:  # an update must get away from a package that is unreadable
        params = instance.params
    names = release_names(params)
    release = names[0] if len(names) == 1 else v2.release_name(instance.id)
    return v2_updates.of_change(call.request["vnfdId"], call.params, release)


def run(call: Call, asked: Update, packages: Packages) -> Result:
    instance, pending = call.instance, PendingRevisions(call, packages)
    definition = instance.definition
    result = update.run(
        lambda: call.operation("ready_timeout"), definition, pending, asked
    )
    if result.outcome is not Outcome.COMPLETED:
        call.save_vnfcs(result)
        raise outcomes.failure_of_update(result, pending.history[-1].number)
    info, params = instance.info, instance.params
    if pending.committed:
        params = revisions.to_stored(pending.committed)
    assert isinstance(result, update.UpdateResult) and result.cnf
    info = infos.with_contents(info, result.cnf, result.refs, instance.id)
    taken_over = {v2.TAKEN_OVER: True} if instance.is_of_tackers_driver else {}
    info = infos.with_metadata(info, {v2.PARAMS: params} | taken_over)
    call.finish(instance.with_pods(result, info))
    call.log.info("It is updated")
    return result


def undo(
    call: Call, asked: Update, packages: Packages, *, may_have_drifted: bool = False
) -> None:
    if not call.has_written:
        return
    result = update.undo(
        lambda: call.operation("ready_timeout"),
        call.instance.definition,
        PendingRevisions(call, packages),
        asked,
        may_have_drifted=may_have_drifted,
    )
    call.save_vnfcs(result)
    call.log.info("It is at its revision again")
