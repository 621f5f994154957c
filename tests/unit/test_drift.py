import pytest

from tacker_k8s_driver.rules.drift import changed_fields
from tests import objects as o


def limits(**values):
    return o.pod("a", container={"resources": {"limits": values}})


@pytest.mark.parametrize(
    ("written", "live", "expected"),
    [
        (
            o.deployment("a"),
            o.deployment("a", replicas=7, dnsPolicy="ClusterFirst"),
            [],
        ),
        (
            o.deployment("a"),
            o.deployment("a", "new"),
            ["spec.template.spec.containers[main].image"],
        ),
        (limits(cpu=0.5, memory="1024Mi"), limits(cpu="500m", memory="1Gi"), []),
        (
            limits(cpu=1),
            limits(cpu="100m"),
            ["spec.containers[main].resources.limits.cpu"],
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
    ],
)
def test_changed_fields(written, live, expected):
    assert changed_fields(written, live) == expected
