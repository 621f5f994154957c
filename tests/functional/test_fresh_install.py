"""After an update, each object is as a fresh create makes it, plus others' fields.

PAIRS=5000 in the environment tries that many pairs of manifests, 500 at a time.
"""

import collections
import copy
import difflib
import json
import os
import random
import re

import pytest

from sandbox.api import unless_status
from sandbox.processes import wait_for
from sandbox.webhook import MutatingWebhook
from tests import objects as o
from tests.functional import pairs

pytestmark = pytest.mark.usefixtures("sandbox_only")

PAIRS = int(os.environ.get("PAIRS", "52"))
BATCH = min(PAIRS, 500)
THEIRS = "added-by-platform"
OUR_MARKS = ("tacker-k8s-driver/", "deployment.kubernetes.io/")


def images_in(value, path=""):
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for key, item in items:
        if key == "image" and isinstance(item, str):
            yield f"{path}/{key}", item
        elif isinstance(item, dict | list):
            yield from images_in(item, f"{path}/{key}")


def mirror(request):
    """It moves the images of some objects always, and of others on CREATE alone."""
    when = request["object"]["metadata"]["name"].split("-")[1]
    if when == "always" or (when, request["operation"]) == ("once", "CREATE"):
        return [
            {"op": "replace", "path": path, "value": f"mirror.invalid/{image}"}
            for path, image in images_in(request["object"]["spec"], "/spec")
            if not image.startswith("mirror.invalid/")
        ]
    return None


def containers(obj):
    spec = obj.get("spec", {})
    pods = spec.get("jobTemplate", {}).get("spec", spec).get("template", {})
    return pods.get("spec", {}).get("containers", [])


def add_as_platform(obj, second):
    """Return the number of its additions. It writes where the package will stay."""
    obj["metadata"].setdefault("annotations", {})[THEIRS] = "yes"
    staying = {container["name"] for container in containers(second)}
    chosen = [c for c in containers(obj) if c["name"] in staying][:1]
    for container in chosen:
        container.setdefault("env", []).append({"name": THEIRS, "value": "yes"})
    has_peers = obj.get("spec", {}).get("peers") and second.get("spec", {}).get("peers")
    if has_peers:
        obj["spec"]["peers"].append({"host": THEIRS})
    return 1 + len(chosen) + bool(has_peers)


def is_theirs(value):
    return isinstance(value, dict) and THEIRS in (value.get("name"), value.get("host"))


def without_theirs(value):
    if isinstance(value, list):
        return [without_theirs(item) for item in value if not is_theirs(item)]
    if not isinstance(value, dict):
        return value
    kept = {
        key: without_theirs(item)
        for key, item in value.items()
        if key != THEIRS and not key.startswith(OUR_MARKS)
    }
    # The server stores no empty list or mapping of these.
    unstored = ("annotations", "labels", "env")
    return {key: item for key, item in kept.items() if item or key not in unstored}


def comparable(obj):
    obj = copy.deepcopy(obj)
    obj.pop("status", None)
    obj["metadata"] = {k: obj["metadata"].get(k) for k in ("labels", "annotations")}
    if obj["kind"] == "Service":  # whichever address and ports the server has picked
        spec = obj["spec"]
        for key in spec.keys() & {"clusterIP", "clusterIPs"}:
            spec[key] = "None" in spec[key]
        for port in spec.get("ports", ()):
            port["nodePort"] = "nodePort" in port
    return json.dumps(without_theirs(obj), indent=1, sort_keys=True)


class Trial:
    def __init__(self, lab, seed):
        self.lab, self.api, self.random = lab, lab.api, random.Random(seed)
        self.elsewhere = f"{lab.namespace}-fresh"
        self.api.create(o.namespace(self.elsewhere))
        self.mutator = pairs.Mutator(self.api, self.random)

    def fresh(self, obj):
        path = self.api.path_of(obj, self.elsewhere, named=False)
        return self.api.call("POST", path, obj, dryRun="All", fieldValidation="Strict")

    def put(self, obj, manager, **query):
        path = self.api.path_of(obj, self.lab.namespace)
        return self.api.call("PUT", path, obj, fieldManager=manager, **query)

    def is_valid(self, obj):
        """With no managedFields, nothing would tell a person's field from another's."""
        return "managedFields" in self.fresh(obj)["metadata"]

    def is_undoable(self, edited):
        stored = self.put(edited, "kubectl-edit", dryRun="All")
        return "managedFields" in stored["metadata"] and not edited.get("immutable")

    def pair(self, number):
        bases = pairs.bases(self.lab.group)
        base = copy.deepcopy(bases[number % len(bases)])
        when = self.random.choice(["never", "once", "always"])
        base["metadata"]["name"] = f"n{number}-{when}"
        first = self.mutator.changed(base, 4, self.is_valid)
        return first, self.mutator.changed(first, 7, self.is_valid)

    def meddle(self, first, second):
        """Play a person and then a controller. Return the controller's additions."""
        edits, adds = self.random.random() < 0.4, self.random.random() < 0.5
        while edits:
            with unless_status(409):  # a controller has written its status meanwhile
                edited = self.mutator.changed(self.lab.find(first), 3, self.is_undoable)
                edits = not self.put(edited, "kubectl-edit")
        while adds:
            with unless_status(409):
                live = self.lab.find(first)
                count = add_as_platform(live, second)
                return self.put(live, "platform-controller") and count
        return 0

    def stored(self, objs):
        kinds = {(obj["kind"], obj["apiVersion"]) for obj in objs}
        found = {
            x["metadata"]["name"]: x for kind in kinds for x in self.lab.all(*kind)
        }
        return [found[obj["metadata"]["name"]] for obj in objs]


def update_but_for_the_refused(trial, cnf, firsts, seconds):
    """Return the manifests that it has got to, and why each other was refused."""
    wanted, refused = list(seconds), {}
    before = list(map(comparable, trial.stored(firsts)))
    while (
        operation := cnf.update(vnfdId=trial.lab.package(wanted))
    ).wait().state != "COMPLETED":
        detail = operation.fails_for_good()
        assert "nothing was changed" in detail, detail
        assert list(map(comparable, trial.stored(firsts))) == before
        named = re.findall(r"/n(\d+)-\w+: (.*)", detail)
        assert named, detail
        for number, reason in named:
            assert int(number) not in refused, reason
            refused[int(number)], wanted[int(number)] = reason, firsts[int(number)]
    return wanted, refused


def assert_nothing_to_report(terminal, cnf, firsts, seconds):
    done = terminal("status", cnf.id)
    lines = [line for line in done.out.splitlines()[1:] if line.split()[3] != "ready"]
    numbers = map(int, re.findall(r" n(\d+)-", "\n".join(lines)))
    assert not done.code, json.dumps(
        [lines, *((firsts[n], seconds[n]) for n in numbers)]
    )


@pytest.mark.parametrize("seed", range(PAIRS // BATCH))
def test_an_update_equals_a_fresh_create_or_is_refused(lab, terminal, seed):
    lab.create_crd(pairs.crd(lab.group))
    wait_for(lambda: lab.api.answers(f"/openapi/v3/apis/{lab.group}/v1"), "its schema")
    trial, workloads = Trial(lab, seed), ["deployments", "statefulsets", "cronjobs"]
    firsts, seconds = zip(*map(trial.pair, range(BATCH)), strict=True)
    with MutatingWebhook(
        lab.cluster, lab.namespace, workloads, ("CREATE", "UPDATE")
    ) as webhook:
        webhook.cover(trial.elsewhere)
        webhook.mutation = mirror
        cnf = lab.cnf(list(firsts), ready_timeout=120).up()
        assert_nothing_to_report(terminal, cnf, firsts, seconds)
        additions = list(map(trial.meddle, firsts, seconds))

        wanted, refused = update_but_for_the_refused(trial, cnf, firsts, seconds)

        for number, stored in enumerate(trial.stored(wanted)):
            story = json.dumps([firsts[number], wanted[number]])
            versions = (
                comparable(one) for one in (trial.fresh(wanted[number]), stored)
            )
            changed = difflib.unified_diff(*map(str.splitlines, versions))
            assert not (lines := "\n".join(changed)), f"{lines}\n{story}"
            del stored["metadata"]["managedFields"]
            if number not in refused:
                assert json.dumps(stored).count(THEIRS) == additions[number], story
        assert_nothing_to_report(terminal, cnf, firsts, seconds)
        terminal("diff", cnf.id).ok()
    cnf.down()
    kinds = collections.Counter(firsts[number]["kind"] for number in refused)
    changed = sum(
        first != second for first, second in zip(firsts, seconds, strict=True)
    )
    print(
        f"{changed} of {BATCH} pairs differ; refused: {dict(kinds)}",
        *refused.values(),
        sep="\n",
    )
    assert all("immutable" in r or "replace" in r for r in refused.values()), refused
    assert len(refused) < changed / 4
