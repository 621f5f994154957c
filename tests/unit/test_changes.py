"""The change set, pruning and the order of hooks, on plain data."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.rules import hooks
from tacker_k8s_driver.rules.changes import Action, Desired, Observed, Policy, Prune
from tacker_k8s_driver.rules.comparison import patched
from tacker_k8s_driver.rules.differ import Differ
from tacker_k8s_driver.rules.merge import Scope
from tacker_k8s_driver.rules.ownership import KEPT_BY, LABEL, Owner, Record, Role
from tests import objects as o
from tests.unit.live import live

OWNER = Owner("i", releases=frozenset({"n/ours"}))
OURS, THEIRS = {LABEL: "i"}, {LABEL: "j"}
KEEP = {"helm.sh/resource-policy": "Keep"}
FRESH = Policy(
    Scope.DRIFT,
    Prune.DROPPED,
    is_fresh=True,
    reruns_failed=True,
    replace_immutable=True,
)
UPDATE = Policy(Scope.DRIFT, Prune.DROPPED)
SCALE = Policy(Scope.CHANGES, Prune.DROPPED)
MAP, OTHER_MAP = o.config_map("a"), o.config_map("a", key="other")
KEPT_MAP = o.config_map("a", {"annotations": KEEP})
FAILED = {"status": {"conditions": [{"type": "Failed", "status": "True"}]}}
COMPLETE = {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}


def desired(obj, **options):
    return Desired(Manifest(obj, "a.yaml", 7), **options)


def ours(obj, **metadata):
    return live(obj, labels=OURS, **metadata)


def of_release(name):
    notes = {"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": "n"}
    return live(MAP, annotations=notes)


def change(wanted, present, policy, *, immutable=False, predicted=None, record=None):
    key = wanted.ref.key
    observed = Observed({key: present}, {key: predicted} if predicted else {})
    observed.immutable = {key: "it is immutable"} if immutable else {}
    return Differ(OWNER, {key: record} if record else {}, observed, policy).change(
        wanted
    )


ACTIONS = {
    "absent": (desired(MAP), None, UPDATE, "create"),
    "the same": (desired(MAP), ours(MAP), UPDATE, "unchanged"),
    "different": (desired(MAP), ours(OTHER_MAP), UPDATE, "update"),
    "somebody's": (desired(MAP), live(MAP), FRESH, "conflict"),
    "another instance's": (desired(MAP), live(MAP, labels=THEIRS), FRESH, "conflict"),
    "another release's": (desired(MAP), of_release("theirs"), FRESH, "conflict"),
    "made by helm for our release": (
        desired(MAP),
        of_release("ours"),
        SCALE,
        "unchanged",
    ),
    "somebody's Namespace": (
        desired(o.namespace("a")),
        live(o.namespace("a")),
        FRESH,
        "share",
    ),
    "terminating": (desired(MAP), ours(MAP, deletionTimestamp="t"), UPDATE, "replace"),
    "a failed Job": (desired(o.job("a")), ours(o.job("a") | FAILED), FRESH, "replace"),
    "a hook": (desired(MAP, role=Role.HOOK), ours(MAP), SCALE, "replace"),
    "a hook that holds data": (
        desired(o.claim("a"), role=Role.HOOK),
        ours(o.claim("a")),
        SCALE,
        "unchanged",
    ),
    "kept for us": (
        desired(KEPT_MAP),
        live(KEPT_MAP, annotations=KEEP | {KEPT_BY: "j"}),
        Policy(),
        "unchanged",
    ),
    "kept by somebody": (desired(KEPT_MAP), live(KEPT_MAP), FRESH, "conflict"),
    "drift beside a scale": (
        desired(MAP, previous=[MAP]),
        ours(OTHER_MAP),
        SCALE,
        "unchanged",
    ),
    "absent beside a scale": (desired(MAP, previous=[MAP]), None, SCALE, "unchanged"),
    "somebody's beside a scale": (
        desired(MAP, previous=[MAP]),
        live(MAP),
        SCALE,
        "keep",
    ),
}


@pytest.mark.parametrize("name", ACTIONS)
def test_the_action_for_an_object(name):
    *given_, expected = ACTIONS[name]
    assert change(*given_).action == expected


def test_a_change_names_its_fields_and_its_source():
    found = change(desired(MAP), ours(OTHER_MAP), UPDATE)
    assert found.fields == ["data.key"]
    assert found.source == "a.yaml:7"


def test_a_dry_run_that_changes_nothing_has_the_last_word():
    present = ours(OTHER_MAP)
    assert (
        change(desired(MAP), present, UPDATE, predicted=present).action == "unchanged"
    )


@pytest.mark.parametrize(
    ("old", "new", "policy", "expected"),
    [
        (o.deployment("a"), o.deployment("a", "new"), UPDATE, "conflict"),
        (o.deployment("a"), o.deployment("a", "new"), FRESH, "replace"),
        (o.job("a"), o.job("a", "new"), UPDATE, "replace"),
        (
            o.claim("a") | {"status": {"phase": "Bound"}},
            o.claim("a", volumeMode="Block"),
            FRESH,
            "conflict",
        ),
        (
            o.claim("a") | {"status": {"phase": "Pending"}},
            o.claim("a", volumeMode="Block"),
            FRESH,
            "replace",
        ),
    ],
)
def test_a_change_to_an_immutable_field(old, new, policy, expected):
    assert change(desired(new), ours(old), policy, immutable=True).action == expected


# What becomes of it when dropped, in a whole heal, and at terminate.
PRUNES = {
    "a ConfigMap": (ours(MAP), Role.OBJECT, "prune prune prune"),
    "a claim": (ours(o.claim("a")), Role.OBJECT, "keep keep prune"),
    "a Namespace": (ours(o.namespace("a")), Role.OBJECT, "keep keep prune"),
    "a custom resource": (ours(o.custom("g.io", "a")), Role.OBJECT, "prune keep prune"),
    "a complete Job": (ours(o.job("a") | COMPLETE), Role.OBJECT, "prune keep prune"),
    "a failed Job": (ours(o.job("a") | FAILED), Role.OBJECT, "prune prune prune"),
    "a kept object": (ours(KEPT_MAP), Role.OBJECT, "keep keep keep"),
    "a hook": (ours(MAP), Role.HOOK, "prune keep prune"),
    "a kept hook": (ours(KEPT_MAP), Role.HOOK, "keep keep keep"),
    "somebody's in its place": (
        live(MAP),
        Role.OBJECT,
        "unchanged unchanged unchanged",
    ),
    "a claim that was there first": (live(o.claim("a")), Role.PREEXISTING, ""),
}


@pytest.mark.parametrize("name", PRUNES)
def test_what_is_pruned(name):
    present, role, expected = PRUNES[name]
    key = present.ref.key
    inventory = {key: Record(present.ref, 1, "earlier", role=role)}
    actions = [
        change.action
        for prune in (Prune.DROPPED, Prune.RENEWABLE, Prune.EVERYTHING)
        for change in Differ(
            OWNER, inventory, Observed({key: present}), Policy(prune=prune)
        ).prunes([])
    ]
    assert actions == expected.split()


def change_set(objs, wanted, policy):
    present = {obj.ref.key: obj for obj in objs}
    inventory = {key: Record(obj.ref, 1, obj.uid) for key, obj in present.items()}
    return Differ(OWNER, inventory, Observed(present), policy).change_set(wanted)


def test_the_claims_of_a_kept_workload_stay():
    database = ours(o.stateful_set("db"), annotations=KEEP)
    objs = [database, ours(o.claim("data-db-0")), ours(o.claim("other"))]
    found = change_set(objs, [], Policy(prune=Prune.EVERYTHING))
    assert [change.ref.name for change in found.of(Action.PRUNE)] == ["other"]


def test_only_what_holds_a_successors_port_is_pruned_early():
    def on_port(name, port):
        return o.service(name, ports=[{"port": 80, "nodePort": port}])

    objs = [ours(on_port("old", 30001)), ours(on_port("other", 30002))]
    found = change_set(objs, [desired(on_port("new", 30001))], UPDATE)
    assert [change.ref.name for change in found.in_the_way()] == ["old"]


SCALARS = st.sampled_from([0, 1, "x", "y", True, False])
KEYS = st.sampled_from("abc")


def _containing(values):
    item = st.builds(
        lambda name, rest: rest | {"name": name},
        KEYS,
        st.dictionaries(KEYS, values, max_size=2),
    )
    return (
        st.dictionaries(KEYS, values, max_size=3)
        | st.lists(item, min_size=1, max_size=3)
        | st.lists(SCALARS, min_size=1, max_size=2)
    )


PACKAGES = st.dictionaries(
    st.sampled_from("pqr"),
    st.dictionaries(KEYS, st.recursive(SCALARS, _containing, max_leaves=6)),
).map(
    lambda specs: {
        n: o.custom("g.io", n, {"labels": OURS}, spec=s) for n, s in specs.items()
    }
)


def applied(cluster, changes):
    result = dict(cluster)
    for found in changes:
        name = found.ref.name
        if found.action is Action.PRUNE:
            del result[name]
        elif found.action is Action.CREATE:
            result[name] = found.desired.manifest.body
        else:
            result[name] = patched(result[name], found.patch)
    return result


def without_empties(value):
    """Kubernetes makes no difference between an empty mapping and none."""
    if isinstance(value, list):
        return [without_empties(item) for item in value]
    if not isinstance(value, dict):
        return value
    cleaned = {key: without_empties(item) for key, item in value.items()}
    return {key: item for key, item in cleaned.items() if item != {}}


@settings(max_examples=400)
@given(PACKAGES, PACKAGES, st.booleans())
def test_applying_a_change_set_leaves_nothing_to_change(old, new, knows_the_old):
    def diff(cluster, previous):
        wanted = [
            desired(obj, previous=[previous[n]] if n in previous else [])
            for n, obj in new.items()
        ]
        return change_set(map(live, cluster.values()), wanted, UPDATE).changes

    cluster = applied(old, diff(old, old if knows_the_old else {}))
    assert without_empties(cluster) == without_empties(new)
    assert {found.action for found in diff(cluster, new)} <= {Action.UNCHANGED}


def hook(index, obj, events="pre-install", **notes):
    annotations = {f"helm.sh/hook-{k.replace('_', '-')}": v for k, v in notes.items()}
    annotations["helm.sh/hook"] = events
    return hooks.Hook(
        Manifest(obj, "", 1).with_marks("annotations", annotations), index
    )


def test_hooks_run_by_weight_then_name_then_kind():
    listed = [
        hook(0, o.secret("same")),
        hook(1, o.config_map("heavy"), weight="10"),
        hook(2, o.config_map("light"), " Pre-Install , post-delete", weight="-1"),
        hook(3, o.job("same")),
        hook(4, o.job("a"), weight="not a number"),
        hook(5, o.job("nine"), weight="9"),
        hook(6, o.job("other"), "post-install"),
    ]
    assert [h.index for h in hooks.at_event(listed[::-1], "pre-install")] == [
        2,
        4,
        0,
        3,
        5,
        1,
    ]


@pytest.mark.parametrize(
    ("failed_policy", "expected"),
    [
        (None, ["b", "a"]),
        ("hook-failed", ["bad", "a", "b"]),
        ("hook-succeeded", ["a", "b"]),
    ],
)
def test_which_hooks_go_when_an_event_ends(failed_policy, expected):
    spent = {"delete_policy": "before-hook-creation, hook-succeeded"}
    succeeded = [
        hook(0, o.job("a"), **spent),
        hook(1, o.job("stays")),
        hook(2, o.crd("g.io"), **spent),
        hook(3, KEPT_MAP, **spent),
        hook(4, o.job("b"), **spent),
    ]
    failed = failed_policy and hook(5, o.job("bad"), delete_policy=failed_policy)
    going = [Ref.of(h.manifest.body).name for h in hooks.to_delete(succeeded, failed)]
    assert going == expected
