"""Carries out one instance's step, as ``deploy``, ``update`` and ``delete`` would.

Another run may be at work on the same instance, or may have been cut off. So each try
begins with a new look at it.
"""

import argparse
import contextlib
import random
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from tacker_k8s_driver.cli import delete, deploy, update
from tacker_k8s_driver.cli.fleet import steps
from tacker_k8s_driver.cli.fleet.followers import (
    Overtaken,
    RolloutFollower,
    StepFailed,
    is_unreachable,
)
from tacker_k8s_driver.cli.fleet.steps import Action, Step
from tacker_k8s_driver.cli.following import Narrator
from tacker_k8s_driver.cli.lookup.by_api import ApiLookup
from tacker_k8s_driver.client import instances, occurrences
from tacker_k8s_driver.client.history import History
from tacker_k8s_driver.client.tacker import Refused
from tacker_k8s_driver.client.views import Occurrence, VnfInstance
from tacker_k8s_driver.fleet.file import FleetFile
from tacker_k8s_driver.fleet.marks import Marks
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package.invocation import Invocation
from tacker_k8s_driver.package.request import RUN_TESTS
from tacker_k8s_driver.package.update import MOVED, is_as_before

_TRIES = 8
# A run that lives sends its next request on an instance well within this time.
_SECONDS_TO_BE_ABANDONED = 3
_SECONDS_TO_BE_DELETED = 15
_SECONDS_TO_MARK = 60
Value = TypeVar("Value")


class Moved(NamedTuple):
    """The revisions before and after an update."""

    before: int
    after: int


@dataclass
class Converger:
    """Serves one site. Each method raises ``DriverError`` if it fails."""

    args: argparse.Namespace
    file: FleetFile
    lookup: ApiLookup
    narrator: Narrator
    # The id under which Tacker has each package that the run has onboarded.
    onboarded: Mapping[str, str]

    def _follower(self, instance: VnfInstance) -> RolloutFollower:
        seconds = self.file.strategy.connect_timeout
        said = {"fleet": self.file.name, "connect_timeout": seconds}
        own = {"instance": instance.name, "invocation": said, "force": False}
        args = argparse.Namespace(**vars(self.args) | own)
        return RolloutFollower(args, self.lookup.tacker, instance, self.narrator)

    def _at_rest(self, name: str) -> tuple[VnfInstance | None, Occurrence | None]:
        """Return it once no other run works on it, with its failed operation."""
        tacker, seen, since = self.lookup.tacker, None, 0.0
        while instance := steps.only(instances.named(tacker, name)):
            unfinished = occurrences.unfinished(tacker, instance)
            if unfinished and unfinished.is_running:
                self._follower(instance).follow(unfinished.id, "Another operation")
                seen = None
                continue
            if instance.is_instantiated and not unfinished:
                return instance, None
            if unfinished and not Invocation.of(unfinished.params).fleet:
                self._follower(instance).check_idle()  # an automatic repair will end
                continue
            if (state := (instance.id, unfinished and unfinished.id)) != seen:
                seen, since = state, time.monotonic()
            elif time.monotonic() - since > _SECONDS_TO_BE_ABANDONED:
                return instance, unfinished
            time.sleep(0.5)
        return None, None

    def _trying(
        self, name: str, act: Callable[[VnfInstance | None, Occurrence | None], Value]
    ) -> Value:
        for tries_left in reversed(range(_TRIES)):
            try:
                return act(*self._at_rest(name))
            except (Overtaken, Refused) as error:
                is_race = isinstance(error, Overtaken) or error.status in (404, 409)
                if not (is_race and tries_left):
                    raise
            time.sleep(random.uniform(0.1, 1))
        raise AssertionError

    def _remove(self, instance: VnfInstance, failed: Occurrence | None) -> list[str]:
        follower = self._follower(instance)
        if not self.args.delete_data:
            delete.check_data_can_stay(follower, failed)
        ended, kept = delete.remove(follower, failed)
        if kept is not None:
            return kept
        assert ended
        if is_unreachable(ended) and instance.is_instantiated and not failed:
            occurrences.mark_failed(self.lookup.tacker, ended)
            raise StepFailed(ended, is_undone=True)
        raise follower.stuck(ended)

    def _new_instance(self, step: Step) -> VnfInstance:
        assert step.target
        tacker, vnfd_id = self.lookup.tacker, step.target.package.vnfd_id
        api, marks = step.target.entry.keys.get("api", "v1"), step.marks.as_metadata()
        try:
            made = instances.create(
                tacker, api, step.name, self.onboarded.get(vnfd_id, vnfd_id), marks
            )
        except Refused as refusal:
            # On v1 a name that is taken gives a 500.
            raise (
                Overtaken(str(refusal)) if refusal.status == 500 else refusal
            ) from None
        if api == "v2" and len(instances.named(tacker, step.name)) > 1:
            tacker.send("DELETE", made.path)
            raise Overtaken("another run makes it too")
        return made

    def _create(self, step: Step) -> None:
        assert step.target
        if step.instance:
            self._remove(step.instance, step.unfinished)
        follower = self._follower(self._new_instance(step))
        request = deploy.request_of(step.target.given)
        if self.args.test:
            request["additionalParams"] = request["additionalParams"] | {
                RUN_TESTS: True
            }
        if vim := step.target.vim:
            api = follower.instance.api
            request["vimConnectionInfo"] = deploy.connection_to(api, vim)
        ended = deploy.instantiate(follower, request)
        if ended.state == "COMPLETED":
            if follower.instance.api == "v2":
                deploy.made(follower)
            return
        if step.target.entry.keys.get("keep") and not is_unreachable(ended):
            raise follower.stuck(ended)
        if (undone := deploy.undo(follower, ended)).state != "ROLLED_BACK":
            raise follower.stuck(ended, undone)
        raise StepFailed(ended, is_undone=True)

    def _settle(self, instance: VnfInstance, failed: Occurrence) -> None:
        follower = self._follower(instance)
        if (ended := update.settle(follower, failed)).state == "FAILED_TEMP":
            raise follower.stuck(ended)

    def _send(
        self, instance: VnfInstance, body: Json, *, is_half_done: bool = False
    ) -> VnfInstance:
        """Return it as the update has left it."""
        follower = self._follower(instance)
        ended = update.send(follower, instance, body, "Update")
        if not ended or MOVED in ended.error:
            raise Overtaken(MOVED)
        if ended.state == "COMPLETED":
            return instances.show(self.lookup.tacker, instance)
        is_undone = is_as_before(ended.error) or is_unreachable(ended)
        # The failed operation is the sign by which the next run knows to repair.
        if ended.state == "FAILED_TEMP" and (
            not is_undone or (is_half_done and not is_as_before(ended.error))
        ):
            raise follower.stuck(ended)
        if ended.state == "FAILED_TEMP":
            with contextlib.suppress(Refused):  # another run has settled it
                self._settle(instance, ended)
        raise StepFailed(ended, is_undone=True)

    def _update(self, step: Step, *, is_half_done: bool) -> Moved:
        assert step.instance and step.target
        body = steps.update_of(self.lookup, step)
        if vnfd_id := body.get("vnfdId"):
            body["vnfdId"] = self.onboarded.get(vnfd_id, vnfd_id)
        if step.target.entry.keys.get("keep"):
            body["on_failure"] = "keep"
        if self.args.test and step.action is Action.UPDATE:
            body[RUN_TESTS] = True
        now = self._send(step.instance, body, is_half_done=is_half_done)
        moved = Moved(
            body["if_revision"], History(self.lookup.tacker, now).revision_number
        )
        if step.action is Action.UPDATE and moved.before == moved.after:
            raise update.only_healed(now)
        return moved

    def _mark(self, instance: VnfInstance, marks: Marks) -> None:
        """The instance tells the end, as a modify of v1 may have no op-occ yet."""
        tacker, end = self.lookup.tacker, time.monotonic() + _SECONDS_TO_MARK
        tacker.send("PATCH", instance.path, json={"metadata": marks.as_metadata()})
        while Marks.of(instances.show(tacker, instance).raw) != marks:
            if time.monotonic() > end:
                raise DriverError("Tacker has not modified its metadata; see its log")
            time.sleep(0.2)

    def converge(self, planned: Step) -> tuple[Action, Moved | None]:
        """Return what it did, which is nothing if another run came first."""
        assert planned.target
        target, is_half_done = planned.target, False
        done: tuple[Action, Moved | None] = Action.NONE, None

        def act(instance: VnfInstance | None, failed: Occurrence | None) -> None:
            nonlocal is_half_done, done
            step = steps.step_for(self.lookup, target, instance, failed)
            if step.action is Action.CREATE:
                self._create(step)
                done = step.action, None
                return
            assert instance
            if failed:
                is_half_done |= not is_as_before(failed.error)
                self._settle(instance, failed)
                done = Action.SETTLE, None
            if step.action is Action.UPDATE or is_half_done:
                fresh = instances.show(self.lookup.tacker, instance) if failed else None
                step = replace(step, instance=fresh or instance)
                done = step.action, self._update(step, is_half_done=is_half_done)
                is_half_done = False
            if Marks.of(instance.raw) != step.marks:
                self._mark(instance, step.marks)
                done = (Action.MARK, None) if done[0] is Action.NONE else done

        self._trying(planned.name, act)
        return done

    def _update_by(self, name: str, body: Json) -> None:
        def act(instance: VnfInstance | None, failed: Occurrence | None) -> None:
            if not (instance and instance.is_instantiated):
                raise DriverError("it is no longer instantiated")
            if failed:
                raise self._follower(instance).busy(failed)
            now = History(self.lookup.tacker, instance).revision_number
            if body.get("if_revision", now) != now:
                raise DriverError(f"{MOVED}, and it is at revision {now}")
            self._send(instance, body)

        self._trying(name, act)

    def go_back(self, step: Step, moved: Moved) -> None:
        assert step.target
        body = {"revision": moved.before, "if_revision": moved.after}
        replaces = bool(step.target.entry.keys.get("replace"))
        self._update_by(step.name, body | {"replace": replaces})

    def check_soak(self, step: Step) -> None:
        self._update_by(step.name, {"soak": self.file.strategy.soak})

    def prune(self, step: Step) -> list[str]:
        """Return the objects that it has kept."""

        def act(instance: VnfInstance | None, failed: Occurrence | None) -> list[str]:
            marks = Marks.of(instance.raw) if instance else None
            is_ours = instance and marks and marks.fleet == self.file.name
            return self._remove(instance, failed) if instance and is_ours else []

        try:
            return self._trying(step.name, act)
        except DriverError:
            if not self._is_terminated_by_another(step.name):
                raise
        return self._trying(step.name, act)

    def _is_terminated_by_another(self, name: str) -> bool:
        """Tacker accepts two terminates at once, and then fails the second.

        The other run gets some time to delete the instance.
        """
        end = time.monotonic() + _SECONDS_TO_BE_DELETED
        while time.monotonic() < end and (
            found := instances.named(self.lookup.tacker, name)
        ):
            if any(one.is_instantiated for one in found):
                return False
            time.sleep(0.5)
        return True
