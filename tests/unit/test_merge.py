"""Which fields of a live object are written, and which are left to others."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tacker_k8s_driver.model.fields import dig
from tacker_k8s_driver.rules.comparison import patched, same
from tacker_k8s_driver.rules.list_keys import ListKey
from tacker_k8s_driver.rules.managers import FieldManagers
from tacker_k8s_driver.rules.merge import LastMerges, Scope, merge
from tacker_k8s_driver.rules.renderings import with_difference
from tests import objects as o
from tests.unit.live import US, live


def limits(**values):
    return o.pod("a", container={"resources": {"limits": values}})


@pytest.mark.parametrize(
    ("written", "present", "expected"),
    [
        (o.deployment("a"), o.deployment("a", dnsPolicy="ClusterFirst"), []),
        (o.deployment("a"), o.deployment("a", replicas=7), ["spec.replicas"]),
        (
            o.deployment("a"),
            o.deployment("a", "new"),
            ["spec.template.spec.containers"],
        ),
        (limits(cpu=0.5, memory="1024Mi"), limits(cpu="500m", memory="1Gi"), []),
        (
            limits(cpu=1),
            limits(cpu="100m"),
            ["spec.containers"],
        ),
        (
            o.pod("a", hostNetwork=False, volumes=[]),
            o.pod("a", volumes=[{"name": "token"}]),
            [],
        ),
        (
            o.pod("a", hostNetwork=False),
            o.pod("a", hostNetwork=True),
            ["spec.hostNetwork"],
        ),
        (
            o.config_map("a", k="1", e=""),
            o.config_map("a", k="1.0", e="x", more="y"),
            ["data.k", "data.e", "data.more"],
        ),
        (o.secret("a", k="hi"), o.obj("v1", "Secret", "a", data={"k": "aGk="}), []),
        (
            o.secret("a", k="hi"),
            o.obj("v1", "Secret", "a", data={"k": "bm8="}),
            ["data.k"],
        ),
        (
            o.service("a"),
            o.service("a", ports=[{"port": 80}, {"port": 81}]),
            ["spec.ports"],
        ),
        (o.service("a", clusterIP=""), o.service("a", clusterIP="10.0.0.1"), []),
    ],
)
def test_drift_of_an_object_with_no_managed_fields(written, present, expected):
    assert merge(written, live(present, {}), [written], Scope.DRIFT).fields == expected


def thing(**spec):
    return o.custom("g.io", "a", spec=spec)


def env(*pairs):
    return [{"name": pair[0], "value": pair[1]} for pair in pairs]


CONTROLLER, PERSON = "some-operator", "kubectl-edit"
# The manifest before, the live fields by manager, the manifest now, and the result.
CASES = {
    "a dropped field goes": (
        {"a": 1, "b": 2},
        {US: {"a": 1, "b": 2}},
        {"a": 1},
        {"a": 1},
    ),
    "it goes with no earlier manifest": (
        None,
        {US: {"a": 1, "b": 2}},
        {"a": 1},
        {"a": 1},
    ),
    "a default stays": ({"a": 1}, {US: {"a": 1, "b": 2}}, {"a": 1}, {"a": 1, "b": 2}),
    "a controller's addition stays": (
        {"a": 1},
        {US: {"a": 1}, CONTROLLER: {"b": 2}},
        {"a": 3},
        {"a": 3, "b": 2},
    ),
    "a person's addition goes": (
        {"a": 1},
        {US: {"a": 1}, PERSON: {"b": 2}},
        {"a": 1},
        {"a": 1},
    ),
    "a rollout restart stays": (
        {"a": 1},
        {US: {"a": 1}, "kubectl-rollout": {"b": 2}},
        {"a": 1},
        {"a": 1, "b": 2},
    ),
    "a person's edit is undone": ({"a": 1}, {PERSON: {"a": 2}}, {"a": 1}, {"a": 1}),
    "a controller's edit stays": ({"a": 1}, {CONTROLLER: {"a": 2}}, {"a": 1}, {"a": 2}),
    "unless the package changes it": (
        {"a": 1},
        {CONTROLLER: {"a": 2}},
        {"a": 3},
        {"a": 3},
    ),
    "an autoscaler's count stays": (
        {"replicas": 1},
        {CONTROLLER: {"replicas": 5}},
        {"replicas": 2},
        {"replicas": 5},
    ),
    "a count that is dropped stays": (
        {"a": 1, "replicas": 3},
        {US: {"a": 1, "replicas": 3}},
        {"a": 1},
        {"a": 1, "replicas": 3},
    ),
    "empty values are added": (
        {"a": 1},
        {US: {"a": 1}},
        {"a": 1, "b": "", "c": [], "d": {}, "e": 0},
        {"a": 1, "b": "", "c": [], "d": {}, "e": 0},
    ),
    "an empty value leaves room for a controller": (
        {"a": 1, "b": ""},
        {US: {"a": 1}, CONTROLLER: {"b": "x"}},
        {"a": 2, "b": ""},
        {"a": 2, "b": "x"},
    ),
    "what looks like a quantity is text": (
        {"limits": {"a": "1000m"}},
        {US: {"limits": {"a": "1000m"}}},
        {"limits": {"a": "1"}},
        {"limits": {"a": "1"}},
    ),
    "true is not 1": ({"a": [1]}, {US: {"a": [1]}}, {"a": [True]}, {"a": [True]}),
    "a list with no key is one value": (
        {"terms": [{"key": "a"}]},
        {CONTROLLER: {"terms": [{"key": "a"}, {"key": "z", "values": ["x"]}]}},
        {"terms": [{"key": "a"}, {"key": "b"}]},
        {"terms": [{"key": "a"}, {"key": "b"}]},
    ),
    "a dropped mapping goes from a copy, with its defaults": (
        {"a": 1, "probe": {"port": 1}},
        {CONTROLLER: {"a": 1, "probe": {"port": 1, "period": 10}}},
        {"a": 1},
        {"a": 1},
    ),
    "a repeated name is kept": (
        {"env": env("a1", "a2")},
        {US: {"env": env("a1", "a2")}},
        {"env": env("a1", "a3")},
        {"env": env("a1", "a3")},
    ),
    "items take the manifest's order": (
        {"env": env("a1", "b2")},
        {US: {"env": env("a1", "b2")}},
        {"env": env("b2", "a1")},
        {"env": env("b2", "a1")},
    ),
}


def merged(before, owned, now, scope=Scope.DRIFT):
    present = thing(
        **{key: value for part in owned.values() for key, value in part.items()}
    )
    obj = live(present, {name: {"spec": part} for name, part in owned.items()})
    previous = [] if before is None else [thing(**before)]
    return patched(present, merge(thing(**now), obj, previous, scope).patch)["spec"]


@pytest.mark.parametrize("name", CASES)
def test_who_keeps_a_field(name):
    *inputs, expected = CASES[name]
    assert same(merged(*inputs), expected)


@pytest.mark.parametrize(("before", "expected"), [("1Gi", {}), ("2048Mi", "1Gi")])
def test_a_claim_keeps_a_size_that_the_package_did_not_give(before, expected):
    def sized(size):
        return o.claim("a", resources={"requests": {"storage": size}})

    present = live(sized("2Gi"), {PERSON: sized("2Gi")})
    patch = merge(sized("1Gi"), present, [sized(before)], Scope.DRIFT).patch
    assert (dig(patch, "spec", "resources", "requests", "storage") or {}) == expected


PORTS = st.lists(
    st.tuples(st.sampled_from([53, 80]), st.sampled_from([None, "", "TCP", "UDP"])),
).map(
    lambda ports: [
        {"port": n} | ({"protocol": p} if p is not None else {}) for n, p in ports
    ]
)


@given(PORTS, st.randoms())
def test_an_item_is_paired_with_the_one_that_has_its_defaults(written, random):
    key = ListKey(["port", "protocol"])
    stored = [port | {"protocol": port.get("protocol") or "TCP"} for port in written]
    shuffled = random.sample(stored, len(stored))
    identified = key.identify(shuffled, [shuffled])
    assert [identified[one] for one in key.identify(written, [shuffled])] == stored


def test_an_empty_part_of_a_key_is_a_value_where_the_server_stores_it():
    key = ListKey(["host", "zone"])
    written = [{"host": ""}, {"host": "a"}, {"host": "a", "zone": ""}]
    stored = [{"zone": "north"} | item for item in written]
    identified = key.identify(stored[::-1], [stored[::-1]])
    assert [identified[one] for one in key.identify(written, [stored[::-1]])] == stored


def test_an_empty_name_is_paired_with_an_item_that_is_stored_without_one():
    key, stored = ListKey(["name"]), [{"name": "a"}, {}]
    written = key.identify([{"name": "a"}, {"name": ""}], [stored])
    assert list(written) == list(key.identify(stored, [stored]))


def test_an_item_that_is_stored_without_its_empty_key_has_its_manager():
    managers = FieldManagers((("kubectl-edit", {'k:{"name":""}': {}}),))
    assert managers.item({}).has_person
    assert not managers.item({"name": "a"}).has_person


def test_an_injected_item_keeps_its_place():
    managers = {
        US: {"spec": {"env": env("a1")}},
        CONTROLLER: {"spec": {"env": env("z9")}},
    }
    obj = live(thing(env=env("z9", "a1")), managers)
    patch = merge(thing(env=env("a2")), obj, [thing(env=env("a1"))], Scope.DRIFT).patch
    assert patch == {"spec": {"env": env("z9", "a2")}}


@pytest.mark.parametrize(
    ("scope", "expected"),
    [
        (Scope.NOTHING, {"edited": 9, "changed": 1, "ours": 9}),
        (Scope.CHANGES, {"edited": 9, "changed": 2, "ours": 9}),
        (Scope.OUR_FIELDS, {"edited": 9, "changed": 2, "ours": 1}),
        (Scope.DRIFT, {"edited": 1, "changed": 2, "ours": 1}),
    ],
)
def test_what_each_scope_writes(scope, expected):
    before = {"edited": 1, "changed": 1, "ours": 1}
    owned = {PERSON: {"edited": 9}, US: {"changed": 1, "ours": 9}}
    assert merged(before, owned, before | {"changed": 2}, scope) == expected


def test_a_scale_takes_only_the_difference_that_the_count_makes():
    deployed = {"count": 1, "revision": 1, "password": "first"}
    before, after, again = (
        {"count": count, "revision": 2, "password": password}
        for count, password in ((1, "x"), (3, "y"), (1, "z"))
    )
    assert with_difference(deployed, before, after, again) == deployed | {"count": 3}


def test_a_merge_is_made_again_only_for_other_inputs():
    merges, desired = LastMerges(), o.config_map("a", k="new")
    stale, current = live(o.config_map("a", k="old")), live(desired)

    first = merges.merge(desired, stale, (), Scope.DRIFT)

    assert first.patch == {"data": {"k": "new"}}
    assert merges.merge(desired, stale, (), Scope.DRIFT) is first
    assert merges.merge(desired, stale, (), Scope.NOTHING).patch == {}
    assert merges.merge(desired, current, (), Scope.DRIFT).patch == {}
