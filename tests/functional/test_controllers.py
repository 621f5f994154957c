"""What autoscalers, kubelets and backing-off controllers do to a wait."""

import threading
import time

import pytest

from sandbox import simulated_node
from sandbox.processes import wait_for
from sandbox.webhook import AdmissionWebhook
from tests import objects as o
from tests import shared
from tests.functional.lab import assert_says, uid

pytestmark = pytest.mark.usefixtures("sandbox_only")
GRACE = 1


def outlast_the_grace(operation):
    time.sleep(3 * GRACE)
    assert operation.refresh() == "PROCESSING", operation.error


def report(lab, pod, **said):
    about = {key: pod["metadata"][key] for key in ("namespace", "name", "uid")}
    unnamed = {"generateName": "event-"}
    lab.create(o.obj("v1", "Event", None, unnamed, involvedObject=about, **said))


def test_a_pod_that_a_shutdown_left_succeeded_counts_for_nothing(lab):
    cnf = lab.cnf(o.deployment("web"), vdus={"web": 1}, ready_timeout=20).up()
    [ended] = lab.pods()
    status = {"phase": "Succeeded", "conditions": None, "containerStatuses": None}
    lab.patch(ended, {"status": status}, "/status")
    cnf.instance.scale("OUT", "web").completes()
    cnf.assert_vnfcs_are_the_pods(2)
    cnf.instance.heal(*cnf.vnfcs().values()).completes()
    cnf.assert_vnfcs_are_the_pods(2)
    assert uid(lab.find(ended)) == uid(ended)
    cnf.down()


def scaling_out_for_ever(lab):
    """The second Pod is over the quota, so the scale waits."""
    web = o.deployment("web")
    cnf = lab.cnf(web, vdus={"web": 1}).up()
    lab.set_quota(pods="1")
    operation = cnf.instance.scale("OUT", "web")
    wait_for(lambda: lab.find(web)["spec"]["replicas"] == 2, "the new count")
    return cnf, operation


def test_a_count_that_is_put_back_fails_the_scale_and_names_who_did_it(lab):
    cnf, operation = scaling_out_for_ever(lab)
    scale = lab.api.path_of(o.deployment("web"), lab.namespace) + "/scale"
    lab.api.call("PATCH", scale, {"spec": {"replicas": 1}}, fieldManager="keda")
    assert "keda changed its replicas from 2 to 1" in operation.fails()
    operation.rollback().expect("ROLLED_BACK")
    assert cnf.instance.scale_levels() == {"web": 0}
    cnf.down()


@pytest.mark.slow
def test_a_horizontal_pod_autoscaler_is_named(lab):
    _, operation = scaling_out_for_ever(lab)
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "maxReplicas": 1}
    autoscaler = o.obj("autoscaling/v1", "HorizontalPodAutoscaler", "web", spec=spec)
    lab.callback(lab.delete, lab.create(autoscaler))
    assert_says(operation.fails(), "HorizontalPodAutoscaler", "from 2 to 1")


@shared.needs_shared
def test_a_node_on_its_way_holds_the_grace(lab):
    webhook = lab.enter_context(AdmissionWebhook(lab.cluster, lab.namespace, ["pods"]))

    def announce_a_node(request):
        """At the Pod's birth, so that no grace has run out before the event."""
        report(lab, request["object"], reason="TriggeredScaleUp", message="0->1")

    webhook.rule = announce_a_node
    cnf = lab.cnf(*shared.case("node-on-its-way"), failure_grace=GRACE)
    operation = cnf.instantiate()
    wait_for(lab.pods, "the Pod")
    outlast_the_grace(operation)
    node, pool = o.obj("v1", "Node", simulated_node.NAME), "cases.example.org/pool"
    lab.callback(lab.patch, node, {"metadata": {"labels": {pool: None}}})
    lab.patch(node, {"metadata": {"labels": {pool: "on-demand"}}})
    operation.completes()
    cnf.down()


def test_a_retry_does_not_fail_on_a_quota_that_has_been_lifted(lab):
    quota = lab.set_quota(pods="0")
    cnf = lab.cnf(o.deployment("web"), failure_grace=GRACE)
    operation = cnf.instantiate()
    assert "exceeded quota" in operation.fails()
    # A webhook that is slow to answer stands for the ReplicaSet's long backoff.
    backoff_is_over = threading.Event()
    with AdmissionWebhook(lab.cluster, lab.namespace, ["pods"]) as webhook:
        webhook.rule = lambda _: None if backoff_is_over.wait(25) else "too late"
        lab.delete(quota)
        outlast_the_grace(operation.retry())
        backoff_is_over.set()
        operation.completes()
    cnf.down()


def test_one_refusal_does_not_fail_a_set_that_waits_between_its_pods(lab):
    webhook = lab.enter_context(AdmissionWebhook(lab.cluster, lab.namespace, ["pods"]))
    refusals = iter(["not yet"])
    webhook.rule = lambda request: None if request["dryRun"] else next(refusals, None)
    # The controller first looks before so slow a Pod is due, and then waits anew.
    ordered = o.workload("StatefulSet", "db", "slow-1.5", replicas=2)
    ordered["spec"]["minReadySeconds"] = 8 * GRACE
    cnf = lab.cnf(ordered, failure_grace=4 * GRACE).up()
    assert lab.all("Event", fieldSelector="reason=FailedCreate")
    assert len(lab.pods()) == 2
    cnf.down()


def test_a_heal_waits_for_the_old_pod_to_make_room_for_the_new(lab):
    web = o.deployment("web", f"linger-{8 * GRACE}")
    cnf = lab.cnf(web, vdus={"web": 1}, failure_grace=4 * GRACE).up()
    # As a full quota would, but with no delay in counting.
    webhook = lab.enter_context(AdmissionWebhook(lab.cluster, lab.namespace, ["pods"]))
    webhook.rule = lambda _: "no room" if lab.pods() else None
    cnf.instance.heal(*cnf.vnfcs().values()).completes()
    assert lab.all("Event", fieldSelector="reason=FailedCreate")
    cnf.assert_vnfcs_are_the_pods(1)
    cnf.down(terminationType="FORCEFUL")


def test_a_retry_fails_early_on_an_image_that_is_still_missing(lab):
    cnf = lab.cnf(o.deployment("web", "missing"), failure_grace=GRACE, ready_timeout=30)
    operation = cnf.instantiate()
    operation.fails()
    assert "ready_timeout" not in operation.retry().fails()
    operation.rollback().expect("ROLLED_BACK")


def test_an_event_may_say_nothing(lab):
    settings = o.config_map("late")
    needy = o.pod("a", container={"envFrom": [{"configMapRef": {"name": "late"}}]})
    unbound = o.claim("b", storageClassName=lab.namespace)
    cnf = lab.cnf([needy, unbound], ready_timeout=3)
    operation = cnf.instantiate()
    for obj in (needy, unbound):
        report(lab, lab.until_there(obj))
    lab.create(settings)
    assert_says(operation.fails(), "PersistentVolumeClaim", "not bound")
    operation.rollback().expect("ROLLED_BACK")
