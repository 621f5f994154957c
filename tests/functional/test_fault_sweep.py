"""Each fault at each request of each operation. --full-sweep runs every pair."""

import collections
import math
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandbox.proxy import Fault
from tacker_k8s_driver.engine.revision_records import SEQUENCE
from tests import objects as o
from tests.functional import charts
from tests.functional.charts import hook
from tests.functional.lab import Cnf, names, uid

pytestmark = pytest.mark.usefixtures("sandbox_only")
UNNAMED = o.secret(None) | {"metadata": {"generateName": "once-"}}
PACKAGE = (
    [o.config_map("a"), o.secret("b"), o.account("c"), o.claim("d")],
    [UNNAMED, o.service("e", type="NodePort")],
    [o.deployment("web"), o.stateful_set("db"), o.pod("bare"), o.job("seed")],
)
CHART = charts.chart(
    charts.web("web"),
    charts.for_each_replica(o.service("peer-{{ $i }}")),
    o.secret("b", password="{{ randAlphaNum 20 }}"),
    hook(o.config_map("a"), "pre-install,pre-upgrade"),
    hook(o.job("seed"), "post-install,pre-delete", policy="hook-succeeded"),
)
STRANGERS = [o.config_map("a-too"), o.claim("data-db-5"), o.pod("web-0")]
WHILE_STANDING = ("scale", "heal", "whole heal")
LIVES_AT_ONCE = 3
NO_FAULT = (None, None, False)


@pytest.fixture(scope="module")
def host(cluster, running_tacker):
    with running_tacker(cluster, driver_options={"request_timeout": 2}) as running:
        yield running


class Life:
    """One instance among strangers. Each of its operations meets at most one fault."""

    # The Job's Pod and the stranger's.
    pods_that_outlast_a_heal = 2

    @staticmethod
    def template(lab):
        return lab.cnf(*PACKAGE, vdus={"web": 1})

    def __init__(self, lab, template):
        self.lab, self.proxy = lab, lab.proxy()
        self.strangers = [lab.create(obj) for obj in STRANGERS]
        params = template.request["additionalParams"] | {"namespace": lab.namespace}
        self.cnf = Cnf(
            lab, template.vnfd_id, template.defined, vim=self.proxy.vim, **params
        )
        self.level = None  # while it is not instantiated

    def name_of(self, request):
        """Return a name for the request that is the same in every run."""
        path = request.path.replace(self.lab.namespace, "NS")
        path = re.sub(r"(web|once|seed|db)-[-a-z0-9]{5,}$", r"\1-*", path)
        path = re.sub(r"\.v\d+$", ".v*", path)  # a revision of a Helm release
        flags = [flag for flag in ("watch", "dryRun") if flag in request.query]
        named = re.findall(r'"(?:generateName|name)": "(\w+)', request.body.decode())
        flags += ["helm"] if "tacker" not in request.headers["User-Agent"] else []
        return " ".join([request.method, path, *flags, *named[:1]])

    def inject(self, target, fault):
        seen, counts, lock = set(), collections.Counter(), threading.Lock()

        def rule(request):
            with lock:
                counts[name := self.name_of(request)] += 1
                seen.add(here := (name, counts[name]))
            # A token stays expired until the operator renews it.
            lasting = fault is Fault.TOKEN_EXPIRED and target in seen
            return fault if here == target or lasting else None

        self.proxy.rule = rule
        return seen

    def start(self, phase):
        """Return the operation, and the scale level that it aims at."""
        instance = self.cnf.instance
        if phase == "instantiate":
            return self.cnf.instantiate(), 0
        if phase == "terminate":
            return instance.terminate(), None
        if phase == "scale":
            return instance.scale("IN" if self.level else "OUT", "web"), 1 - self.level
        chosen = self.cnf.vnfcs().values() if phase == "heal" else ()
        return instance.heal(*chosen), self.level

    def run(self, phase, target, fault, would_roll_back):
        """Return how the operation ended, and the requests that it made."""
        old_pods = set(map(uid, self.lab.pods()))
        seen = self.inject(target, fault)
        operation, level = self.start(phase)
        outcome = operation.wait().state
        self.proxy.lift()
        can_roll_back = phase == "instantiate" or (phase, level) == ("scale", 1)
        if outcome != "COMPLETED" and would_roll_back and can_roll_back:
            outcome = operation.rollback().expect("ROLLED_BACK").state
        else:
            if outcome != "COMPLETED":
                operation.retry().completes()
                outcome = "retried"
            self.level = level
        self.check()
        if "heal" in phase:
            same = old_pods & set(map(uid, self.lab.pods()))
            assert len(same) == self.pods_that_outlast_a_heal
        return outcome if not target or target in seen else "not reached", seen

    def check(self):
        cnf, lab = self.cnf, self.lab
        for theirs in self.strangers:
            now = lab.find(theirs)["metadata"]
            assert now["uid"] == uid(theirs)
            assert not now.keys() & {"labels", "deletionTimestamp", "ownerReferences"}
        if self.level is None:
            cnf.assert_gone([f"{s['kind']}/{s['metadata']['name']}" for s in STRANGERS])
        else:
            self.check_standing()

    def check_standing(self):
        cnf, lab = self.cnf, self.lab
        cnf.assert_all_there()
        # The set has made one claim, and the stranger's is noted as not to delete.
        noted = [row["resource_type"].endswith("/adopted") for row in cnf.rows()]
        secrets = lab.all("Secret", labelSelector=f"!{SEQUENCE}")
        assert (len(secrets), noted.count(False), sum(noted)) == (2, 11, 1)
        web = [pod["metadata"]["name"] for pod in lab.pods("web")]
        assert (len(web), cnf.instance.scale_levels()) == (
            self.level + 1,
            {"web": self.level},
        )
        assert sorted(cnf.vnfcs()) == sorted([*web, "bare", "db-0"])


class ChartLife(Life):
    pods_that_outlast_a_heal = 1
    password = None

    @staticmethod
    def template(lab):
        return charts.helm_cnf(lab, CHART, vdus=["web"])

    def start(self, phase):
        if phase == "instantiate":
            self.password = None
        if phase == "terminate":  # so that a hook that is lost fails it
            return self.cnf.instance.terminate(terminationType="GRACEFUL"), None
        return super().start(phase)

    def check_standing(self):
        cnf, lab, count = self.cnf, self.lab, self.level + 1
        peers = [o.service(f"peer-{number}") for number in range(count)]
        ours = [o.deployment("web"), o.secret("b"), o.config_map("a"), *peers]
        rows = {
            row["resource_name"]: row["resource_identifier"]
            for row in cnf.rows()
            if "helm" not in row["resource_type"]
        }
        assert rows == {obj["metadata"]["name"]: uid(lab.find(obj)) for obj in ours}
        assert len(lab.all("Service")) == count
        assert lab.all("Job", "batch/v1") == []
        records = lab.all("Secret", labelSelector="owner=helm,status=deployed")
        assert len(records) == 1
        self.password = self.password or lab.find(o.secret("b"))["data"]
        assert lab.find(o.secret("b"))["data"] == self.password
        assert cnf.instance.scale_levels() == {"web": self.level}
        assert sorted(cnf.vnfcs()) == names(lab.pods("web"))
        assert len(cnf.vnfcs()) == count


def faults_for(requests, chance, phase, config):
    every, pairs = phase in config.getoption("--full-sweep").split(","), []
    for fault in Fault:
        of_watches = fault.name.startswith("WATCH")
        targets = sorted(r for r in requests if "watch" in r[0] or not of_watches)
        if not every:  # an expired token is what leads to a retry or a rollback
            targets = chance.sample(targets, 3 if fault is Fault.TOKEN_EXPIRED else 1)
        pairs += [(target, fault, chance.random() < 0.5) for target in targets]
    chance.shuffle(pairs)
    return pairs[: math.ceil(len(pairs) * config.getoption("--sweep-share"))]


def next_phase(life, to_do):
    if life.level is None:
        return "instantiate" if any(to_do.values()) else None
    pending = [phase for phase in WHILE_STANDING if to_do[phase]]
    ends_pending = to_do["instantiate"] or to_do["terminate"]
    return pending[0] if pending and not ends_pending else "terminate"


@pytest.mark.both_apis(slow=True)
@pytest.mark.timeout(14400)
@pytest.mark.parametrize("kind", [Life, ChartLife], ids=["files", "chart"])
def test_a_fault_at_any_request_does_no_harm(request, lab, kind):
    template = kind.template(lab)
    plain, chance = kind(lab, template), random.Random(0)
    to_do = {
        phase: faults_for(plain.run(phase, *NO_FAULT)[1], chance, phase, request.config)
        for phase in ("instantiate", *WHILE_STANDING, "terminate")
    }
    planned = {phase: len(pairs) for phase, pairs in to_do.items()}
    outcomes, lock = collections.defaultdict(collections.Counter), threading.Lock()

    def live(_):
        with lab.another() as own:
            life = kind(own, template)
            while True:
                with lock:
                    if not (phase := next_phase(life, to_do)):
                        return
                    pair = to_do[phase].pop() if to_do[phase] else NO_FAULT
                try:
                    outcome, _ = life.run(phase, *pair)
                except Exception as error:
                    error.add_note(f"in {phase}, with {pair}")
                    raise
                if pair is not NO_FAULT:
                    with lock:
                        outcomes[phase][outcome] += 1

    with ThreadPoolExecutor(LIVES_AT_ONCE) as pool:
        list(pool.map(live, range(LIVES_AT_ONCE)))
    for phase, counts in outcomes.items():
        print(phase, dict(counts))
        # Which dependents the garbage collector takes first varies a few requests.
        assert counts["not reached"] <= planned[phase] // 2
    assert {phase: counts.total() for phase, counts in outcomes.items()} == planned
