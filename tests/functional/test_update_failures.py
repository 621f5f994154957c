"""An update that is refused writes nothing, and one that fails is undone."""

import pytest

from sandbox.processes import wait_for
from sandbox.proxy import Fault
from tacker_k8s_driver.engine.revision_records import SEQUENCE
from tacker_k8s_driver.package import packer
from tests import objects as o
from tests import shared
from tests.functional import charts, scenarios, versions
from tests.functional.lab import assert_says, defined_in, names, uid, uids
from tests.functional.versions import either_source, images, uses

pytestmark = pytest.mark.usefixtures("sandbox_only")


def version(image, value, *more):
    workload = o.deployment("a", image, replicas=2, container=uses("c"))
    return [
        o.config_map("c", key=value),
        o.service("a", selector={"app": "a"}),
        workload,
        *more,
    ]


@either_source
@pytest.mark.parametrize("form", ["with a VNFC", "whole"])
@pytest.mark.both_apis(slow=True)
def test_a_bad_image_leaves_the_old_pods_and_objects(lab, source, form):
    cnf = versions.cnf(
        lab, source, version("v1", "1", o.secret("old")), failure_grace=1
    ).up()
    update = cnf.update if form == "with a VNFC" else cnf.instance.update
    pods, vnfcs, spec = (
        uids(lab.pods()),
        cnf.vnfcs(),
        lab.find(o.deployment("a"))["spec"],
    )
    operation = update(
        vnfdId=versions.package(lab, source, version("missing", "2", o.secret("new")))
    )
    for _ in range(2):
        assert_says(
            operation.fails(),
            "ImagePullBackOff",
            "the previous revision, 1, was restored",
        )
        assert uids(lab.pods()) == pods
        assert lab.find(o.deployment("a"))["spec"] == spec
        assert lab.find(o.config_map("c"))["data"] == {"key": "1"}
        assert names(lab.all("Secret", labelSelector=f"owner!=helm,!{SEQUENCE}")) == [
            "old"
        ]
        assert cnf.vnfcs() == vnfcs
        assert cnf.instance.show()["vnfdId"] == cnf.vnfd_id
        operation.retry()
    operation.fails_for_good()
    cnf.instance.heal(*vnfcs.values()).completes()
    cnf.down()


@either_source
@pytest.mark.both_apis(slow=True)
def test_what_a_failure_kept_is_finished_by_a_retry_or_undone_by_a_repair(lab, source):
    cnf = versions.cnf(lab, source, version("v1", "1"), failure_grace=1).up()
    pods, spec = uids(lab.pods()), lab.find(o.deployment("a"))["spec"]
    needy = version("v2", "2", o.secret("new"))
    needy[2]["spec"]["template"]["spec"]["containers"][0] |= uses("c", "late") | {
        "workingDir": "/"
    }
    update = {"vnfdId": versions.package(lab, source, needy), "on_failure": "keep"}
    assert_says(
        cnf.update(**update).fails_for_good(),
        '"late" not found',
        "what was changed stays",
    )
    assert lab.find(o.config_map("c"))["data"] == {"key": "2"}
    cnf.update().completes()
    assert lab.find(o.deployment("a"))["spec"] == spec
    assert uids(lab.pods()) == pods
    assert not lab.find(o.secret("new"))
    operation = cnf.update(**update)
    operation.fails()
    lab.create(o.config_map("late"))
    operation.retry().completes()
    assert images(lab.pods()) == ["v2", "v2"]
    assert cnf.instance.show()["vnfdId"] == update["vnfdId"]
    cnf.down(leaving=["ConfigMap/late"])


@shared.needs_shared
@either_source
def test_the_restore_deletes_a_stateful_sets_stuck_pod(lab, source):
    old, new = (defined_in(file) for file in shared.case("statefulset-rollback"))
    cnf = versions.cnf(lab, source, old, failure_grace=1).up()
    first = lab.find(o.pod("sessions-0"))
    detail = cnf.update(vnfdId=versions.package(lab, source, new)).fails_for_good()
    assert_says(detail, "Pod sessions-1", "was restored")
    assert images(lab.pods()) == ["busybox:1.36"] * 2
    assert uid(lab.find(first)) == uid(first)
    cnf.assert_vnfcs_are_the_pods(2)
    cnf.down()


@pytest.mark.both_apis(slow=True)
def test_a_restore_that_fails_says_so(lab):
    proxy = lab.proxy()
    cnf = lab.cnf(version("v1", "1"), vim=proxy.vim, failure_grace=1).up()
    proxy.rule = lambda r: (
        Fault.TOKEN_EXPIRED if r.method == "PATCH" and b'"v1"' in r.body else None
    )
    detail = cnf.update(vnfdId=lab.package(version("missing", "1"))).fails_for_good()
    assert_says(detail, "ImagePullBackOff", "could not be restored", "may have expired")
    proxy.lift()
    cnf.update().completes()
    assert images(lab.pods()) == ["v1", "v1"]
    cnf.down()


def test_a_cancelled_update_stops_and_leaves_the_old_record(lab):
    cnf = lab.cnf(version("v1", "1")).up()
    operation = cnf.update(vnfdId=lab.package(version("unready", "1")))
    wait_for(lambda: "unready" in images(lab.pods()), "the new Pod")
    operation.cancel()
    wait_for(
        lambda: "cancelled" in (operation.wait().error or ""), "the driver to stop"
    )
    operation.mark_failed()
    assert cnf.instance.show()["vnfdId"] == cnf.vnfd_id
    cnf.update().completes()
    assert images(lab.pods()) == ["v1", "v1"]
    cnf.down()


@either_source
@pytest.mark.both_apis(slow=True)
def test_all_problems_are_reported_before_any_write(lab, source):
    proxy = lab.proxy()
    cnf = versions.cnf(
        lab, source, version("v1", "1", o.claim("data")), vim=proxy.vim
    ).up()
    lab.create(o.secret("theirs"))
    bad = version(
        "v2",
        "2",
        o.secret("theirs"),
        o.service("new", typo=1),
        o.claim("data", volumeMode="Block"),
    )
    bad[1]["spec"]["ports"][0]["port"] = 70000
    bad[2]["spec"]["selector"]["matchLabels"]["more"] = "labels"
    second = versions.package(lab, source, bad)
    proxy.requests.clear()
    detail = cnf.update(vnfdId=second, on_falure="keep").fails_for_good()
    assert_says(detail, "nothing was changed", "update.on_falure: is not known")
    assert_says(
        detail,
        "theirs: already exists",
        'unknown field "spec.typo"',
        "must be between 1 and 65535",
        "field is immutable",
        "it is never replaced",
    )
    assert [request.path for request in proxy.requests if request.is_write] == []
    cnf.down(leaving=["Secret/theirs"])


def test_a_request_that_cannot_be_meant_changes_nothing(lab):
    objs, proxy = version("v1", "1"), lab.proxy()
    cnf = lab.cnf(objs, vdus={"a": 1}, vim=proxy.vim).up()
    cnf.instance.scale("OUT", "a").completes()
    disabled = lab.package(objs, vdus={"a": 1})
    lab.host.vnfm.disable_package(*lab.host.vnfm.packages(disabled))
    files, _ = packer.package_files(lab.namespace, {"Files/kubernetes/1.yaml": b""})
    other_flavour = lab.onboard(
        {p: d.replace(b"simple\n", b"other\n") for p, d in files.items()}
    )
    vnfcs = cnf.vnfcs()
    proxy.requests.clear()
    for body, phrase in [
        (
            {"additionalParams": {"udpate": {}}},
            "additionalParams.udpate: is not known here",
        ),
        ({"vnfdId": disabled}, "vnfdId: is not known here"),
        ({"additionalParams": {"vnfdId": disabled}}, "additionalParams.vnfdId"),
        (
            {"additionalParams": {"update": {"vnfdId": "absent"}}},
            "no onboarded package",
        ),
        ({"additionalParams": {"update": {"vnfdId": disabled}}}, "DISABLED"),
        (
            {"additionalParams": {"update": {"vnfdId": other_flavour}}},
            "no flavour simple",
        ),
        (
            {"additionalParams": {"update": {"vnfdId": lab.package(objs)}}},
            "aspect a: is at level 1",
        ),
        (
            {"additionalParams": {"update": {"params": {"namespace": "default"}}}},
            "namespace: cannot change",
        ),
        (
            {"additionalParams": {"update": {"params": {"ready_timeout": "soon"}}}},
            "ready_timeout",
        ),
    ]:
        operation = cnf.instance.heal(**body)
        assert phrase in operation.fails()
        if "vnfdId" in body:  # a retry skips the first half of a whole heal
            assert phrase in operation.retry().fails()
        operation.mark_failed()
    assert (
        "udpate"
        in cnf.instance.heal(
            *vnfcs.values(), additionalParams={"udpate": {}}
        ).fails_for_good()
    )
    assert [request.path for request in proxy.requests if request.is_write] == []
    assert cnf.vnfcs() == vnfcs
    cnf.instance.scale("IN", "a").completes()
    cnf.assert_all_there()
    cnf.down()


@either_source
def test_a_service_keeps_a_ready_endpoint_throughout(lab, source):
    cnf = versions.cnf(lab, source, version("slow-0.3", "1"), failure_grace=2).up()
    good, bad = (
        versions.package(lab, source, version(i, "2")) for i in ("slow-0.4", "missing")
    )

    def ready(obj):
        return sum(e["conditions"]["ready"] for e in obj["endpoints"] or ())

    kind = ("discovery.k8s.io/v1", "EndpointSlice")
    wait_for(lambda: list(map(ready, lab.all(*kind[::-1]))) == [2], "two endpoints")
    with scenarios.events_of(lab, *kind) as seen:
        cnf.update(vnfdId=good).completes()
        cnf.update(vnfdId=bad).fails_for_good()
        cnf.update(revision=1).completes()
    assert len({obj["metadata"]["name"] for _, obj in seen}) == 1
    assert len(seen) >= 8
    assert min(ready(obj) for _, obj in seen) == 2
    cnf.down()


@pytest.mark.parametrize(
    ("image", "next_step", "history"),
    [
        ("v2", "retry", ["superseded", "deployed"]),
        ("INVALID", "repair", ["superseded", "failed", "deployed"]),
    ],
)
def test_a_rollout_that_stops_at_its_last_write_leaves_one_deployed_revision(
    lab, image, next_step, history
):
    proxy = lab.proxy()
    cnf = versions.cnf(lab, "chart", version("v1", "1"), vim=proxy.vim).up()
    second = versions.package(lab, "chart", version(image, "2"))
    proxy.requests.clear()

    def expire_at_superseding(_):
        expired = any(r.is_write and r.path.endswith(".a.v1") for r in proxy.requests)
        return Fault.TOKEN_EXPIRED if expired else None

    proxy.rule = expire_at_superseding
    operation = cnf.update(vnfdId=second)
    assert "its record cannot be stored" in operation.fails()
    proxy.lift()
    assert charts.history(lab).count("deployed") == 2
    if next_step == "retry":
        operation.retry().completes()
    else:
        operation.mark_failed()
        cnf.update().completes()
    assert charts.history(lab) == history
    cnf.down()
