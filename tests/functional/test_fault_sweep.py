"""Each fault at each request of a whole life. --full-sweep runs every pair."""

import collections
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandbox.proxy import Fault
from tests import objects as o
from tests.functional.conftest import running_tacker
from tests.functional.lab import Cnf, Lab, uid

pytestmark = pytest.mark.usefixtures("sandbox_only")
PACKAGE = (
    [o.config_map("a"), o.secret("b"), o.account("c"), o.claim("d")],
    [
        o.secret(None) | {"metadata": {"generateName": "once-"}},
        o.service("e", type="NodePort"),
    ],
    [o.deployment("web"), o.stateful_set("db"), o.pod("bare"), o.job("seed")],
)
STRANGERS = [o.config_map("a-too"), o.claim("data-db-5"), o.pod("web-0")]
PHASES = ["instantiate", "scale", "heal", "whole heal", "terminate"]


@pytest.fixture(scope="module")
def host(cluster):
    with running_tacker(cluster, driver_options={"request_timeout": 3}) as running:
        yield running


class Life:
    """One instance, taken through one phase with at most one fault."""

    def __init__(self, lab, template):
        self.lab, self.proxy = lab, lab.proxy()
        self.strangers = [lab.create(obj) for obj in STRANGERS]
        files = {
            k: v
            for k, v in template.request["additionalParams"].items()
            if k != "namespace"
        }
        self.cnf = Cnf(
            lab, template.vnfd_id, template.defined, vim=self.proxy.vim, **files
        )
        self.seen, self.hit = [], False

    def name_of(self, request):
        """Return a name for the request that is the same in every run."""
        path = request.path.replace(self.lab.namespace, "NS")
        path = re.sub(r"(web|once|seed|db)-[-a-z0-9]{5,}$", r"\1-*", path)
        flags = [flag for flag in ("watch", "dryRun") if flag in request.query]
        named = re.search(rb'"(?:generateName|name)": "(\w+)', request.body)
        return " ".join(
            [request.method, path, *flags, named[1].decode() if named else ""]
        ).strip()

    def inject(self, target, fault):
        counts, lock = collections.Counter(), threading.Lock()

        def rule(request):
            with lock:
                counts[name := self.name_of(request)] += 1
                self.seen.append(here := (name, counts[name]))
                self.hit |= here == target
            # A token stays expired until the operator renews it.
            lasting = self.hit and fault is Fault.TOKEN_EXPIRED
            return fault if here == target or lasting else None

        self.proxy.rule = rule

    def start(self, phase):
        instance = self.cnf.instance
        return {
            "instantiate": self.cnf.instantiate,
            "scale": lambda: instance.scale("OUT", "web"),
            "heal": lambda: instance.heal(*self.cnf.vnfcs().values()),
            "whole heal": instance.heal,
            "terminate": instance.terminate,
        }[phase]()

    def run(self, phase, target=None, fault=None, roll_back=False):
        cnf, lab = self.cnf, self.lab
        if phase != "instantiate":
            cnf.up()
        before = {uid(obj) for obj in lab.pods()}
        self.inject(target, fault)
        operation = self.start(phase).wait()
        self.proxy.lift()
        outcome = operation.state
        if outcome != "COMPLETED" and roll_back and phase in ("instantiate", "scale"):
            outcome = operation.rollback().expect("ROLLED_BACK").state
        elif outcome != "COMPLETED":
            operation.retry().completes()
            outcome = "retried"
        if cnf.instance.show()["instantiationState"] == "INSTANTIATED":
            self.check_standing(
                2 if phase == "scale" and outcome != "ROLLED_BACK" else 1
            )
            if "heal" in phase:
                assert (
                    len(before & {uid(obj) for obj in lab.pods()}) == 2
                )  # the Job's and the stranger's
            cnf.instance.terminate().completes()
        cnf.assert_gone(
            leaving=["ConfigMap/a-too", "PersistentVolumeClaim/data-db-5", "Pod/web-0"]
        )
        for theirs in self.strangers:
            now = lab.find(theirs)["metadata"]
            assert (now["uid"], now.get("labels"), now.get("deletionTimestamp")) == (
                uid(theirs),
                None,
                None,
            )
            lab.api.delete(theirs)
        return outcome

    def check_standing(self, replicas):
        cnf, lab = self.cnf, self.lab
        cnf.assert_all_there()
        # The set made one claim, and a stranger's is noted so that it is never deleted.
        rows = [row["resource_type"].endswith("/adopted") for row in cnf.rows()]
        assert (len(lab.all("Secret")), rows.count(False), rows.count(True)) == (
            2,
            11,
            1,
        )
        web = [pod["metadata"]["name"] for pod in lab.pods("web")]
        assert (len(web), cnf.instance.scale_levels()) == (
            replicas,
            {"web": replicas - 1},
        )
        assert sorted(cnf.vnfcs()) == sorted([*web, "bare", "db-0"])


@pytest.mark.timeout(7200)
@pytest.mark.parametrize("phase", PHASES)
def test_a_fault_at_any_request_does_no_harm(request, lab, phase):
    template = lab.cnf(*PACKAGE, vdus={"web": 1})

    def live(*arguments):
        with Lab(lab.cluster, lab.host) as own:
            life = Life(own, template)
            try:
                return life, life.run(phase, *arguments)
            except Exception as error:
                error.add_note(f"in {phase}, with {arguments}")
                raise

    plain, _ = live()
    chance, pairs = random.Random(phase), []
    for fault in Fault:
        targets = sorted(
            t
            for t in plain.seen
            if ("watch" in t[0]) or not fault.name.startswith("WATCH")
        )
        if not request.config.getoption("--full-sweep"):
            targets = chance.sample(targets, 1 + (fault is Fault.TOKEN_EXPIRED))
        pairs += [(target, fault, chance.random() < 0.5) for target in targets]
    with ThreadPoolExecutor(3) as pool:
        lives = list(pool.map(lambda pair: live(*pair), pairs))
    outcomes = collections.Counter(
        outcome if life.hit else "not reached" for life, outcome in lives
    )
    print(f"\n{phase}: {len(plain.seen)} requests, {len(pairs)} runs: {dict(outcomes)}")
    # Whether the garbage collector is quicker than the driver varies a few requests.
    assert outcomes["not reached"] <= len(pairs) // 2
