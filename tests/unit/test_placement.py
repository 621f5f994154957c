"""Order, namespaces, names and sizes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package.request import MappedWorkload
from tacker_k8s_driver.package.vnfd import Flavour, Vdu
from tacker_k8s_driver.rules import order
from tacker_k8s_driver.rules.ownership import LABEL, USER_LABEL, Owner
from tacker_k8s_driver.rules.placement import offline_scope, place
from tacker_k8s_driver.rules.replicas import ReplicaPolicy
from tests import objects as o


def manifests(*files):
    return [
        Manifest(body, f"f{n}", line)
        for n, file in enumerate(files)
        for line, body in enumerate(file, 1)
    ]


def planned(*files, namespace=None, owner="i", replica_policy=None):
    given_ = manifests(*files)
    return place(
        given_,
        offline_scope(given_),
        Owner(owner),
        namespace,
        replica_policy or ReplicaPolicy(),
    )


def refs(plan):
    assert plan.problems == []
    return [str(manifest.ref) for manifest in plan.manifests]


def test_the_tiers_of_one_file():
    file = [
        o.silent_webhook("w"),
        o.custom("g.io", "c"),
        o.deployment("d"),
        o.custom("g.io", "later"),
        o.service("s"),
        o.claim("p"),
        o.secret("a"),
        o.account("b"),
        o.crd("g.io"),
    ]
    assert [[m.ref.name for m in wave] for wave in planned(file).waves] == [
        ["slices.g.io"],
        ["a", "b"],
        ["p"],
        ["s"],
        ["c"],
        ["d"],
        ["later"],
        ["w"],
    ]


POOL = [
    *(o.namespace(name) for name in "xy"),
    *(o.crd(group) for group in ("g.io", "h.io")),
    *(
        o.within(space, obj)
        for space in "xy"
        for obj in (
            *(
                o.account("own"),
                o.config_map("c"),
                o.service("s"),
                o.custom("g.io", "r"),
            ),
            *(
                o.pod("p", serviceAccountName="own"),
                o.deployment("d", serviceAccountName="own"),
            ),
        )
    ),
]


def needs(user, needed):
    kind, name = needed.ref.kind, needed.ref.name
    return (
        (kind == "Namespace" and name == user.ref.namespace)
        or (name == f"slices.{user.ref.group}")
        or (
            kind == "ServiceAccount"
            and user.ref.kind == "Pod"
            and needed.ref.namespace == user.ref.namespace
        )
    )


@settings(max_examples=300)
@given(
    st.permutations(POOL),
    st.lists(st.integers(0, 4), min_size=len(POOL), max_size=len(POOL)),
    st.integers(1, len(POOL)),
)
def test_order_loses_nothing_and_keeps_files_apart(bodies, files, count):
    listed = [
        Manifest(b, f"f{n}", 1)
        for b, n in zip(bodies[:count], sorted(files), strict=False)
    ]
    waves = order.waves(listed)
    wave = {
        manifest: index for index, members in enumerate(waves) for manifest in members
    }
    assert (sum(map(len, waves)), set(wave)) == (len(listed), set(listed))
    # Only what an earlier file needs may move, and what that needs in turn.
    may_move = {
        m for m in listed if any(needs(u, m) and u.file < m.file for u in listed)
    }
    may_move |= {m for m in listed if any(needs(u, m) for u in may_move)}
    for first in listed:
        for second in listed:
            if needs(second, first) or (
                first.file < second.file and second not in may_move
            ):
                assert wave[first] < wave[second]


IN_X, IN_Y, NOWHERE = (
    o.within("x", o.secret("a")),
    o.within("y", o.secret("b")),
    o.secret("c"),
)


@pytest.mark.parametrize(
    ("file", "requested", "expected"),
    [
        ([NOWHERE], None, ["Secret default/c"]),
        ([NOWHERE], "r", ["Secret r/c"]),
        ([IN_X, NOWHERE], None, ["Secret x/a", "Secret default/c"]),
        ([IN_X, NOWHERE], "r", ["Secret r/a", "Secret r/c"]),
        ([IN_X, IN_Y, NOWHERE], "y", ["Secret x/a", "Secret y/b", "Secret y/c"]),
        ([IN_X, o.namespace("x")], "r", ["Namespace r", "Secret r/a"]),
        ([IN_X, o.namespace("r")], "r", ["Namespace r", "Secret r/a"]),
        ([o.within("z", o.namespace("n")), IN_X], "r", ["Namespace n", "Secret r/a"]),
        (
            [o.crd("g.io", scope="Cluster"), o.custom("g.io", "w")],
            "r",
            ["CustomResourceDefinition slices.g.io", "Slice w"],
        ),
    ],
)
def test_where_objects_go(file, requested, expected):
    assert refs(planned(file, namespace=requested)) == expected


@pytest.mark.parametrize(
    "pointer",
    [
        o.obj(o.RBAC, "ClusterRoleBinding", "p", subjects=[{"namespace": "default"}]),
        o.silent_webhook("p"),
        o.obj(
            "apiregistration.k8s.io/v1",
            "APIService",
            "p",
            spec={"service": {"namespace": "default"}},
        ),
    ],
)
def test_a_namespace_that_is_pointed_at_cannot_be_replaced(pointer):
    file = [o.within("default", NOWHERE), pointer]
    assert planned(file, namespace="default").problems == []
    [problem] = planned(file, namespace="r").problems
    assert (problem.source, "refers to namespace default" in problem.reason) == (
        "f0:2",
        True,
    )


def test_generated_names_are_stable_for_one_instance_only():
    file = [o.config_map(None, {"generateName": "x" * 80})] * 2
    first, again, other = (refs(planned(file, owner=owner)) for owner in "iij")
    assert (first == again, len({*first, *other})) == (True, 4)
    assert len(planned(file).manifests[0].ref.name) == 63


def test_the_label_goes_on_the_object_alone_even_through_an_alias():
    written = o.deployment("a")
    written["metadata"]["labels"] = shared = written["spec"]["selector"]["matchLabels"]
    [manifest] = planned([written]).manifests
    assert (manifest.body["metadata"]["labels"], shared) == (
        {"app": "a", LABEL: "i"},
        {"app": "a"},
    )


def test_an_export_loses_the_marks_of_other_instances():
    marked = o.obj(
        "v1", "Namespace", "a", {"labels": {LABEL: "j", USER_LABEL + "k": "true"}}
    )
    assert planned([marked]).manifests[0].body["metadata"]["labels"] == {LABEL: "i"}


FLAVOUR = Flavour(
    {"V": Vdu("V", "a", 1, 5, 1, {"size": 2}), "W": Vdu("W", "b", counts={"big": 3})},
    {"size": 3},
)
A = Ref("apps/v1", "Deployment", "default", "a")


def test_the_vnfd_sets_replicas_where_it_has_a_say():
    file = [o.deployment(name, replicas=9) for name in "abc"]
    made = planned(file, replica_policy=ReplicaPolicy(FLAVOUR, {}, {"size": 1}, "big"))
    assert [manifest.body["spec"]["replicas"] for manifest in made.manifests] == [
        3,
        3,
        9,
    ]


def test_a_count_outside_the_vdus_bounds_is_refused():
    with pytest.raises(
        DriverError, match=r"VDU V: 7 replicas are outside .*\(1 to 5\)"
    ):
        ReplicaPolicy(FLAVOUR, {}, {"size": 3}).check_bounds("size")


@pytest.mark.parametrize(
    ("replicas", "level"), [(0, 0), (1, 0), (2, 0), (3, 1), (99, 3)]
)
def test_a_live_count_gives_the_level_that_it_has_reached(replicas, level):
    assert ReplicaPolicy(FLAVOUR, {}, {"size": 2}).levels_for({A: replicas}) == {
        "size": level
    }


def test_a_mapping_must_name_a_vdu_and_a_workload():
    mapping = {
        "X": MappedWorkload("a", "", ""),
        "V": MappedWorkload("a", "StatefulSet", ""),
    }
    found = ReplicaPolicy(FLAVOUR, mapping).mapping_problems(
        [Ref.of(o.deployment("a"))]
    )
    assert [p.reason for p in found] == [
        "the flavour has no such VDU",
        "the package has no StatefulSet a",
    ]
