"""Each fault at each request of an update, its restore and a repair."""

import collections
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests import objects as o
from tests.functional import test_fault_sweep as sweep
from tests.functional import versions
from tests.functional.charts import hook
from tests.functional.lab import Lab, names, uid
from tests.functional.test_fault_sweep import host  # noqa: F401 - its short timeout
from tests.functional.versions import files_or_slow_chart, images, uses

pytestmark = pytest.mark.usefixtures("sandbox_only")
PHASES = ("update", "restore", "repair")
HOOK = hook(o.config_map("hook"), "pre-install,pre-upgrade,pre-rollback")


def version(source, name, image=None):
    workload = o.deployment("web", image or name, container=uses("a"))
    objs = [o.config_map("a", key=name), o.service(f"only-{name}"), workload]
    return [*objs, HOOK] if source == "chart" else objs


class UpdateLife(sweep.Life):
    """An instance that goes to and fro between two packages."""

    def __init__(self, lab, template, packages):
        super().__init__(lab, template)
        self.packages, self.at = packages, "one"
        self.cnf.up()

    def name_of(self, request):
        return super().name_of(request).replace("only-two", "only-one")

    def start(self, phase):
        """Return the operation, and the version that it must end at."""
        if phase == "repair":
            self.lab.delete(o.service(f"only-{self.at}"))
            self.lab.patch(o.config_map("a"), {"data": {"key": "by hand"}})
            return self.cnf.update(), self.at
        if phase == "restore":
            return self.cnf.update(vnfdId=self.packages["bad"]), self.at
        other = "two" if self.at == "one" else "one"
        return self.cnf.update(vnfdId=self.packages[other]), other

    def run(self, phase, target, fault, would_give_up):
        pods = set(map(uid, self.lab.pods("web")))
        seen = self.inject(target, fault)
        operation, goal = self.start(phase)
        outcome = operation.wait().state
        self.proxy.lift()
        if outcome == "COMPLETED":
            assert phase != "restore"
            self.at = goal
        elif phase == "restore" and "was restored" in operation.error:
            operation.mark_failed()
            outcome = "restored"
        elif phase == "restore" or would_give_up:
            operation.mark_failed()
            self.cnf.update().completes()
            outcome = "failed and repaired"
        else:
            operation.retry().completes()
            self.at, outcome = goal, "retried"
        self.level = 0
        self.check()
        if phase == "restore":
            assert set(map(uid, self.lab.pods("web"))) == pods
        return outcome if not target or target in seen else "not reached", seen

    def check_standing(self):
        cnf, lab = self.cnf, self.lab
        assert cnf.instance.show()["vnfdId"] == self.packages[self.at]
        assert images(lab.pods("web")) == [self.at]
        assert lab.find(o.config_map("a"))["data"] == {"key": self.at}
        assert names(lab.all("Service")) == [f"only-{self.at}"]
        assert sorted(cnf.vnfcs()) == names(lab.pods("web"))
        rows = [
            r
            for r in cnf.rows()
            if "helm" not in r["resource_type"] and r["resource_name"] != "hook"
        ]
        assert {row["resource_identifier"] for row in rows} == {
            uid(lab.find(obj)) for obj in version("files", self.at)
        }
        assert len(lab.all("Secret", labelSelector="owner=helm,status=deployed")) <= 1


@pytest.mark.timeout(14400)
@files_or_slow_chart
def test_a_fault_at_any_request_of_an_update_does_no_harm(request, lab, source):
    template = versions.cnf(lab, source, version(source, "one"), failure_grace=0)
    packages = {
        "one": template.vnfd_id,
        "two": versions.package(lab, source, version(source, "two")),
        "bad": versions.package(lab, source, version(source, "bad", "INVALID")),
    }
    plain, chance = UpdateLife(lab, template, packages), random.Random(0)
    to_do = [
        (phase, pair)
        for phase in PHASES
        for pair in sweep.faults_for(
            plain.run(phase, *sweep.NO_FAULT)[1], chance, phase, request.config
        )
    ]
    planned = collections.Counter(phase for phase, _ in to_do)
    outcomes, lock = collections.defaultdict(collections.Counter), threading.Lock()

    def live(share):
        with Lab(lab.cluster, lab.host) as own:
            life = UpdateLife(own, template, packages)
            for phase, pair in to_do[share :: sweep.LIVES_AT_ONCE]:
                try:
                    outcome, _ = life.run(phase, *pair)
                except Exception as error:
                    error.add_note(f"in {phase}, with {pair}")
                    raise
                with lock:
                    outcomes[phase][outcome] += 1
            life.run("repair", *sweep.NO_FAULT)
            life.cnf.instance.terminate().completes()
            life.level = None
            life.check()

    with ThreadPoolExecutor(sweep.LIVES_AT_ONCE) as pool:
        list(pool.map(live, range(sweep.LIVES_AT_ONCE)))
    for phase, counts in outcomes.items():
        print(phase, dict(counts))
        assert counts["not reached"] <= planned[phase] // 2
