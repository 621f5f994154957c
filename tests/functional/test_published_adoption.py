"""Published charts that ``helm install`` made are tested and adopted as they run.

CHARTS in the environment names a folder of charts, each a folder or a ``.tgz``.
"""

import os
from pathlib import Path

import pytest

from tests.functional import charts
from tests.functional.lab import uids

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("sandbox_only")]
CHARTS = sorted(Path(os.environ["CHARTS"]).iterdir()) if "CHARTS" in os.environ else []


def state(lab):
    secrets = lab.all("Secret", labelSelector="app.kubernetes.io/managed-by=Helm")
    running = lab.all("Pod", fieldSelector="status.phase=Running")
    return uids(running), {one["metadata"]["name"]: one.get("data") for one in secrets}


@pytest.mark.parametrize("chart", CHARTS, ids=lambda chart: chart.name)
def test_no_pod_restarts_and_no_password_changes(either_helm, terminal, lab, chart):
    name = lab.namespace  # which also names what is cluster-wide
    charts.helm(lab, "install", name, chart, "--set=podLabels.by=hand", "--wait")
    before = state(lab)
    assert before[0]
    terminal.deploy(chart, "--adopt", "--release", name, "--test", "--yes").ok()
    assert state(lab) == before
    terminal.on_it("status").ok()
    terminal.on_it("delete", "--yes", "--delete-data").ok()
    assert lab.contents() == []
