"""After any sequence of operations, an instance is as if freshly instantiated.

In every state on the way, status, diff and a repair agree.
"""

import base64
import json
import random

import pytest

from sandbox.processes import wait_for
from tacker_k8s_driver.rules import restarts
from tacker_k8s_driver.rules.ownership import CONFIGURATION, LABEL, TACKER_LABEL
from tests import objects as o
from tests.functional import versions
from tests.functional.lab import Cnf
from tests.functional.versions import files_or_slow_chart, uses

pytestmark = pytest.mark.usefixtures("sandbox_only")
STEPS = 11
SITE = o.secret("site", PASSWORD="the-first-one")
STOPPED = "] The operation was cancelled"
COMPARED = [("v1", "ConfigMap"), ("v1", "Service"), ("apps/v1", "Deployment")]
COMPARED += [("apps/v1", "StatefulSet"), ("batch/v1", "Job")]
DRIFTS = [
    "delete service/a",
    "delete deployment/a",
    "set image deployment/a main=by-hand",
    "set env deployment/a DEBUG=1",
    "scale deployment/a --replicas=5",
    "label configmap/c added=yes",
    'patch configmap/c -p={"data":{"key":"by-hand","more":"x"}}',
    'patch service/a -p={"spec":{"type":"NodePort"}}',
]


def random_version(chance, source, image=None):
    def some(*items):
        return [item for item in items if chance.random() < 0.5]

    env = [{"name": name, "value": chance.choice("12")} for name in some(*"ABA")]
    container = (
        uses("c") | {"env": env} | dict(some(("workingDir", "/"), ("args", ["x"])))
    )
    workload = o.deployment(
        "a", image or chance.choice(["v1", "v2:latest"]), container=container
    )
    workload["spec"] |= some(
        ("strategy", {"type": "Recreate"}), ("revisionHistoryLimit", 3)
    )
    ports = [{"name": f"p{port}", "port": port} for port in [*some(80, 81), 82]]
    drawn = "{{ randAlphaNum 20 }}" if source == "chart" else "${PASSWORD}"
    return [
        o.secret("login", password=drawn),
        o.config_map(
            "c", **{key: chance.choice("12") for key in ["key", *some("x", "y")]}
        ),
        o.service("a", ports=ports, **dict(some(("sessionAffinity", "ClientIP")))),
        workload,
        *some(
            o.config_map("optional"),
            o.stateful_set("db", chance.choice(["v1", "v2"]), container=uses("c")),
            o.job("migrate", chance.choice(["v1", "v2"])),
        ),
    ]


def comparable(lab):
    """Leave out what the server draws, and the marks that the manual lets stay."""

    def cleaned(value):
        if isinstance(value, list):
            return [cleaned(item) for item in value]
        if not isinstance(value, dict):
            return value
        kept = {key: cleaned(item) for key, item in value.items() if not is_drawn(key)}
        return {key: item for key, item in kept.items() if item != {}}

    def is_drawn(key):
        marks = (
            LABEL,
            TACKER_LABEL,
            CONFIGURATION,
            restarts.REPAIRED,
            "meta.helm.sh/release-namespace",
        )
        by_server = (
            "uid",
            "resourceVersion",
            "generation",
            "creationTimestamp",
            "status",
        )
        others = ("managedFields", "namespace", "clusterIP", "clusterIPs")
        return key in marks + by_server + others or key.endswith(
            ("/revision", "controller-uid")
        )

    found = [obj for version, kind in COMPARED for obj in lab.all(kind, version)]
    running = [pod for pod in lab.pods() if pod["status"]["phase"] == "Running"]
    pods = sorted(
        json.dumps([pod["metadata"]["labels"]["app"], versions.images([pod])])
        for pod in running
    )
    return cleaned(found), pods


class Walk:
    """Each step leaves the instance ready, at ``revisions[-1]`` and ``level``."""

    def __init__(self, lab, terminal, source, chance):
        self.lab, self.source, self.chance, self.level = lab, source, chance, 0
        self.terminal, self.proxy, self.was_restored = terminal, lab.proxy(), False
        lab.create(SITE)
        site = {"variables_from": [{"secret": "site"}]} if source == "files" else None
        self.cnf = versions.cnf(
            lab,
            source,
            random_version(chance, source),
            "a",
            vim=self.proxy.vim,
            failure_grace=1,
            customize=site,
        ).up()
        self.revisions, self.password = [self.cnf.vnfd_id], self.live_password()

    def live_password(self):
        return base64.b64decode(self.lab.find(o.secret("login"))["data"]["password"])

    def package(self, image=None):
        objs = random_version(self.chance, self.source, image)
        return versions.package(self.lab, self.source, objs, "a")

    def finds_work(self):
        """Return what status and diff both say."""
        status, diff = (self.terminal(c, self.cnf.id) for c in ("status", "diff"))
        assert (status.code, diff.code) in ((0, 0), (1, 1)), (status, diff)
        return bool(status.code)

    def repair(self):
        is_due = self.finds_work()
        self.proxy.requests.clear()
        self.update().completes()
        # It may also note a rotated password in the record.
        assert bool(versions.writes(self.proxy)) == is_due
        return is_due

    def mend(self, *others):
        """Leave a state that is not the revision's."""
        assert self.finds_work()
        self.chance.choice([self.repair, self.upgrade, *others])()

    def update(self, **update):
        return self.chance.choice([self.cnf.update, self.cnf.instance.update])(**update)

    def upgrade(self):
        self.revisions.append(self.package())
        self.update(vnfdId=self.revisions[-1]).completes()

    def go_back(self):
        number = self.chance.randrange(len(self.revisions))
        self.update(revision=number + 1).completes()
        if self.revisions[number] != self.revisions[-1]:
            self.revisions.append(self.revisions[number])

    def scale(self):
        step = self.chance.choice([1, -1]) if self.level else 1
        self.cnf.instance.scale("OUT" if step > 0 else "IN", "a").completes()
        self.level += step

    def drift(self):
        self.lab.by_kubectl(*self.chance.choice(DRIFTS).split())
        self.mend()

    def rotate(self):
        """A chart's password is changed in place, and the files' at its source."""
        password = f"rotated-{self.chance.random()}"
        self.password = password.encode()
        if self.source == "chart":
            self.lab.patch(o.secret("login"), {"stringData": {"password": password}})
        else:
            self.lab.patch(SITE, {"stringData": {"PASSWORD": password}})
            self.mend()

    def cancel(self):
        operation = self.update(vnfdId=self.package("unready"))
        wait_for(lambda: "unready" in versions.images(self.lab.pods()), "the new Pod")
        stops = self.lab.host.log().count(STOPPED)
        operation.cancel().mark_failed()
        wait_for(lambda: self.lab.host.log().count(STOPPED) > stops, "it to stop")
        self.mend(self.go_back)

    def fail_and_restore(self):
        self.was_restored = True
        assert (
            "was restored"
            in self.update(vnfdId=self.package("missing")).fails_for_good()
        )

    def fail_and_keep(self):
        self.update(vnfdId=self.package("missing"), on_failure="keep").fails_for_good()
        self.mend(self.go_back)

    def fail_and_roll_back(self):
        self.was_restored = True
        operation = self.update(vnfdId=self.package("missing"), on_failure="keep")
        operation.fails()
        operation.rollback().expect("ROLLED_BACK")

    def assert_as_if_fresh(self):
        with self.lab.another() as other:
            other.create(SITE)
            params = self.cnf.request["additionalParams"] | {
                "namespace": other.namespace
            }
            fresh = Cnf(
                other, self.revisions[-1], **params | {"failure_grace": 60}
            ).up()
            if self.level:
                fresh.instance.scale("OUT", "a", self.level).completes()
            # A restore runs no Job again, and so does not bring a finished one back.
            job = o.job("migrate")
            if self.was_restored and other.find(job) and not self.lab.find(job):
                other.delete(job)
            assert comparable(self.lab) == comparable(other)
            self.cnf.assert_vnfcs_are_the_pods(len(fresh.vnfcs()))
            fresh.down(leaving=["Secret/site"])
        assert self.cnf.instance.show()["vnfdId"] == self.revisions[-1]
        assert self.live_password() == self.password


@pytest.mark.both_apis(slow=True)
@files_or_slow_chart
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 5))]
)
def test_after_each_step_the_cluster_equals_a_fresh_instantiate(
    lab, terminal, source, seed
):
    chance = random.Random(f"{source} {seed}")
    walk = Walk(lab, terminal, source, chance)
    steps = [walk.upgrade, walk.go_back, walk.scale, walk.drift]
    steps += [walk.fail_and_restore, walk.fail_and_keep, walk.rotate]
    steps.append(walk.cancel if lab.lcm_api == "v1" else walk.fail_and_roll_back)
    steps += chance.choices(steps, k=STEPS - len(steps))
    chance.shuffle(steps)
    for step in steps:
        print(step.__name__)
        step()
        assert not walk.repair()
        walk.assert_as_if_fresh()
    walk.cnf.down(leaving=["Secret/site"])
