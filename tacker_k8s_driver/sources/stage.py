"""What every source gives the engine."""

import itertools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from tacker_k8s_driver.helm.records import HelmRelease
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.problems import Problem
from tacker_k8s_driver.rules import hooks, ownership
from tacker_k8s_driver.rules.changes import Desired
from tacker_k8s_driver.rules.hooks import Hook
from tacker_k8s_driver.rules.ownership import Role

# In a hook's row, 0 says that helm itself made it.
WAVE_OF_HOOKS = 1


@dataclass(frozen=True)
class NewRevision:
    """A revision of a Helm release, to be stored as its objects are applied."""

    ref: Ref
    release: HelmRelease
    hooks: Sequence[Hook]
    # install, upgrade or rollback, which names the hooks' events.
    operation: str
    description: str

    def hooks_at(self, moment: str) -> list[Hook]:
        """``moment`` is pre, post or test."""
        event = moment if moment == hooks.TEST else f"{moment}-{self.operation}"
        return hooks.at_event(self.hooks, event)

    def desired(self, hook: Hook) -> Desired:
        release = ownership.release_name(self.ref)
        return Desired(hook.manifest, WAVE_OF_HOOKS, release, Role.HOOK)


@dataclass(frozen=True)
class Stage:
    """The files, a chart's CRDs or a release: objects that are applied as one."""

    objects: Sequence[Desired] = ()
    problems: Sequence[Problem] = ()
    release: Ref | None = None
    # None where the release's record stays as it is.
    revision: NewRevision | None = None
    # Given where a chart can be rendered for good only once the stages before it
    # are applied. The objects are then a forecast, and ``warnings`` says why not even
    # that could be made.
    render_again: "Callable[[], Stage] | None" = None
    warnings: Sequence[Problem] = ()
    # A release's hooks for every event, whether or not any is due.
    all_hooks: Sequence[Manifest] = ()
    # Those that an upgrade sends first, since Pods may read such a ConfigMap.
    upgrade_hooks: Sequence[Desired] = ()
    # The release of whose chart these are the crds/.
    crds_of: Ref | None = None
    # The keys that a release's chart generates, by Secret; None if that is unknown.
    generated: Mapping[Key, Collection[str]] | None = None

    def steps(self) -> list[list[Desired]]:
        """Return what is sent together, hooks included, in the order of sending."""
        waves = [list(w) for _, w in itertools.groupby(self.objects, lambda d: d.wave)]
        if not (revision := self.revision):
            return waves
        before, after = (
            [[revision.desired(hook)] for hook in revision.hooks_at(moment)]
            for moment in ("pre", "post")
        )
        return before + waves + after

    def later_hooks(self) -> list[Desired]:
        """Return an installation's hooks for other events, whose names must be free."""
        if not (revision := self.revision) or revision.operation != "install":
            return []
        now = revision.hooks_at("pre") + revision.hooks_at("post")
        return [revision.desired(hook) for hook in revision.hooks if hook not in now]

    def with_previous(self, previous: Mapping[Key, Sequence[Json]]) -> Self:
        objects = [
            replace(d, previous=previous.get(d.ref.key, ())) for d in self.objects
        ]
        upgrade_hooks = [
            Desired(hook, role=Role.HOOK, previous=previous.get(hook.ref.key, ()))
            for index, hook in enumerate(self.all_hooks)
            if "pre-upgrade" in Hook(hook, index).events
        ]
        return replace(self, objects=objects, upgrade_hooks=upgrade_hooks)

    def with_moved(self, previous: Mapping[Key, Sequence[Json]]) -> Self:
        """Give the objects that come from another source their manifests there."""
        objects = [
            d
            if any(d.previous)
            else replace(d, previous=previous.get(d.ref.key, d.previous))
            for d in self.objects
        ]
        return replace(self, objects=objects)


def in_waves(
    waves: Iterable[Iterable[Manifest]],
    unserved: Collection[Manifest] = (),
    release: str = "",
) -> list[Desired]:
    return [
        Desired(manifest, number, release)
        for number, wave in enumerate(waves)
        for manifest in wave
        if manifest not in unserved
    ]


def in_use(stages: Iterable[Stage]) -> list[Desired]:
    """Return their objects and the hooks that are due, in the order of sending."""
    return [desired for stage in stages for step in stage.steps() for desired in step]


def with_each(
    stages: Iterable[Stage], change: Callable[[Desired], Desired]
) -> list[Stage]:
    return [replace(s, objects=list(map(change, s.objects))) for s in stages]


def manifests_of(stages: Iterable[Stage]) -> list[Manifest]:
    return [desired.manifest for stage in stages for desired in stage.objects]


def with_hooks(stages: Sequence[Stage]) -> list[Manifest]:
    """Return all that the stages may ever send."""
    return [*manifests_of(stages), *(m for stage in stages for m in stage.all_hooks)]


def without_repeats(stages: Sequence[Stage]) -> list[Stage]:
    """Leave each object to the first stage that defines it.

    Several charts may bring one CRD or Namespace. Any other repeat is a problem.
    """
    seen: dict[Key, Desired] = {}
    result = []
    for stage in stages:
        objects, problems = [], list(stage.problems)
        for desired in stage.objects:
            first = seen.setdefault(desired.ref.key, desired)
            if first is desired or desired.ref.group_kind in kinds.UNSTORED:
                objects.append(desired)
            elif not kinds.is_shared(desired.ref):
                clash = desired.manifest.problem(f"is also defined at {first.source}")
                problems.append(replace(clash, related=first.source))
        result.append(replace(stage, objects=objects, problems=problems))
    return result


def problems_of(stages: Iterable[Stage]) -> list[Problem]:
    return [problem for stage in stages for problem in stage.problems]
