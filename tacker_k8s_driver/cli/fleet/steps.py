"""What it takes to make one instance as the file says, by Tacker's record alone."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from tacker_k8s_driver.cli import named_values
from tacker_k8s_driver.cli.fleet.targets import Target
from tacker_k8s_driver.cli.lookup.by_api import ApiLookup
from tacker_k8s_driver.client import instances
from tacker_k8s_driver.client.history import History
from tacker_k8s_driver.client.views import Occurrence, VnfInstance
from tacker_k8s_driver.fleet import params
from tacker_k8s_driver.fleet.marks import Marks
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import DriverError, Problem, raise_if_any
from tacker_k8s_driver.package import packer, v2
from tacker_k8s_driver.package.request import ADOPT, RELEASE_ALIAS, flag
from tacker_k8s_driver.rules import comparison, namespaces, revisions


class Action(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    # Only an unfinished operation stands between it and the file.
    SETTLE = "settle"
    # Only its marks differ, so no cluster is reached.
    MARK = "mark"
    PRUNE = "prune"
    NONE = "none"


@dataclass(frozen=True)
class Step:
    action: Action
    name: str
    marks: Marks
    # None for an instance that has left the file.
    target: Target | None = None
    instance: VnfInstance | None = None
    unfinished: Occurrence | None = None
    # Names what differs, and gives no value.
    changes: Sequence[str] = ()

    @property
    def adopts(self) -> bool:
        return bool(self.target and flag(self.target.given.params.get(ADOPT)))


def _has_package(target: Target, instance: VnfInstance) -> bool:
    package = target.package
    is_copy = package.is_packed and packer.is_copy(package.vnfd_id, instance.vnfd_id)
    return is_copy or package.vnfd_id == instance.vnfd_id


def _params_for(target: Target, instance: VnfInstance) -> Json:
    """``adopt`` stays as it was, since the adopted values count only with it."""
    own = revisions.own_params(target.given.params)
    own = comparison.patched(own, {ADOPT: instance.shown_params.get(ADOPT) or None})
    return v2.own_form(own, instance.id) if instance.api == "v2" else own


def _namespace_of(instance: VnfInstance) -> str:
    return instance.namespace or namespaces.DEFAULT


def _immovable(lookup: ApiLookup, target: Target, it: VnfInstance) -> Iterator[str]:
    """Yield what no update can change. A key that the file omits asks for nothing."""
    keys, given = target.entry.keys, target.given
    if target.vim and (vim := lookup.vim_of(it)).id != target.vim.id:
        yield f"is at the VIM {vim.name or vim.id}"
    if keys.get("api", it.api) != it.api:
        yield f"is of the {it.api} API"
    if (given.body or {}).get("flavourId", it.flavour_id) != it.flavour_id:
        yield f"has the flavour {it.flavour_id}"
    if (release := it.shown_params.get(RELEASE_ALIAS)) != given.params.get(
        RELEASE_ALIAS
    ):
        yield f"has the release name {release or 'of its package'}"
    namespace = given.defaults.under(_params_for(target, it)).get("namespace")
    is_given = namespace or it.shown_params.get("namespace")
    if is_given and (namespace or namespaces.DEFAULT) != _namespace_of(it):
        yield f"is in the namespace {_namespace_of(it)}"


def check_not_renamed(lookup: ApiLookup, target: Target, going: Iterable[Step]) -> None:
    """A new instance would collide with the old, or start empty once that is pruned."""
    given, cnf = target.given, target.entry.marks.cnf
    vim = target.vim or instances.default_vim([*lookup.vims.values()])
    namespace = given.defaults.under(given.params).get("namespace")
    for step in going:
        if not (old := step.instance) or not old.is_instantiated:
            continue
        its_place = step.marks.cnf, lookup.vim_of(old).id, _namespace_of(old)
        if its_place == (cnf, vim.id, namespace or namespaces.DEFAULT):
            raise DriverError(
                f"{old.name} runs it in that namespace, and has left the file; give "
                f"`name: {old.name}` to keep that instance, or delete it first"
            )


def _check_still_adopts(target: Target, instance: VnfInstance) -> None:
    """Or the file would no longer tell all that it takes to make the instance anew."""
    request = target.given.request
    if (
        flag(instance.shown_params.get(ADOPT))
        and request.releases
        and not request.adopts
    ):
        raise DriverError(
            f"{instance.name} has the values of a release that it adopted; "
            "give it `adopt: true`"
        )


def _changes(lookup: ApiLookup, target: Target, instance: VnfInstance) -> list[str]:
    present, wanted = (
        params.effective(one, target.given.defaults)
        for one in (
            History(lookup.tacker, instance).params,
            _params_for(target, instance),
        )
    )
    dropped = named_values.dropped(present, wanted)
    named = [
        f"drops {name}" if name in dropped else name
        for name in named_values.changed(present, wanted)
    ]
    if not _has_package(target, instance):
        return ["package", *named]
    return [] if comparison.same(present, wanted) else named or ["parameters"]


def _remarks(present: Marks | None, wanted: Marks) -> list[str]:
    if not present:
        return ["joins the fleet"]
    keys = ("site", "cnf", "needs")
    return [key for key in keys if getattr(present, key) != getattr(wanted, key)]


def only(found: Sequence[VnfInstance]) -> VnfInstance | None:
    """Return the instance among those of one name. On v2 two runs may both make it."""
    made = [one for one in found if one.is_instantiated]
    if len(made) > 1:
        ids = ", ".join(sorted(one.id for one in made))
        raise DriverError(f"several instances are named {made[0].name}: {ids}")
    return next(iter(made or sorted(found, key=lambda one: one.id)), None)


def step_for(
    lookup: ApiLookup,
    target: Target,
    instance: VnfInstance | None,
    unfinished: Occurrence | None,
) -> Step:
    name, marks = target.entry.name, target.entry.marks
    present = Marks.of(instance.raw) if instance else None
    if present and present.fleet != marks.fleet:
        raise DriverError(f"{name} belongs to the fleet {present.fleet}")
    notes = [f"its {unfinished.operation} is {unfinished.state}"] if unfinished else []
    if instance and not (present or instance.is_instantiated):
        raise DriverError(
            f"{name} exists, is not instantiated, and is of no fleet; "
            "delete it, or give another name"
        )
    if not (instance and instance.is_instantiated):
        notes += ["adopts what is there"] * flag(target.given.params.get(ADOPT))
        return Step(Action.CREATE, name, marks, target, instance, unfinished, notes)
    raise_if_any(
        Problem(f"{name} {fact}, which cannot change; delete it, or give a new name")
        for fact in _immovable(lookup, target, instance)
    )
    _check_still_adopts(target, instance)
    changes, remarks = _changes(lookup, target, instance), _remarks(present, marks)
    causes = {Action.UPDATE: changes, Action.SETTLE: notes, Action.MARK: remarks}
    action = next((one for one, cause in causes.items() if cause), Action.NONE)
    said = [*changes, *remarks, *notes]
    return Step(action, name, marks, target, instance, unfinished, said)


def update_of(lookup: ApiLookup, step: Step) -> Json:
    """Return the ``update`` that makes its instance so. For a SETTLE it is a repair."""
    target, instance = step.target, step.instance
    assert target and instance
    history = History(lookup.tacker, instance)
    body: Json = {"if_revision": history.revision_number}
    if step.action is Action.UPDATE:
        body["params"] = params.patch_to(_params_for(target, instance), history.params)
    if not _has_package(target, instance):
        body["vnfdId"] = target.package.vnfd_id
    return body | ({"replace": True} if target.entry.keys.get("replace") else {})
