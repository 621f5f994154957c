"""The simulated node must do as a kubelet does, or other tests fail now and then."""

import pytest

from sandbox.processes import wait_for
from sandbox.spare_node import SpareNode
from sandbox.webhook import AdmissionWebhook
from tests import objects as o

pytestmark = pytest.mark.usefixtures("sandbox_only")


def test_its_lease_has_a_time_from_the_start(cluster):
    """Otherwise the node controller may take the node for dead, a minute later."""
    path = cluster.api.path("coordination.k8s.io/v1", "Lease", "kube-node-lease")
    before = cluster.api.call("GET", path)["metadata"]["resourceVersion"]
    with SpareNode(cluster) as new:
        its_own = f"metadata.name={new.name}"
        event, lease = next(cluster.api.changes(path, before, fieldSelector=its_own))
    assert (event, "renewTime" in lease["spec"]) == ("ADDED", True)


def test_it_repeats_a_deletion_that_was_refused_halfway(lab):
    """Admission is asked before the grace period is cut to 0, and again after."""
    pod, refused = lab.create(o.pod("a")), []

    def refuse_the_second_half(request):
        grace = request["oldObject"]["metadata"].get("deletionGracePeriodSeconds")
        if grace != 0 or len(refused) >= 3:
            return None
        refused.append(request["uid"])
        return "changes are frozen"

    wait_for(lambda: lab.find(pod)["status"]["phase"] == "Running", "the Pod")
    writes = ("CREATE", "DELETE")
    with AdmissionWebhook(lab.cluster, lab.namespace, ["pods"], writes) as webhook:
        webhook.rule = refuse_the_second_half
        lab.cluster.api.delete(pod)
        wait_for(lambda: lab.find(pod) is None, "the Pod to go")
    assert len(refused) == 3
