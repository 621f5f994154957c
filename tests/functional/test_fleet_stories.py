"""Long runs of tacker-k8s fleet: a 5G core at five sites, and random edits."""

import copy
import json
import os
import random
import re
import signal
import time

import pytest

from tests import objects as o
from tests import shared
from tests.functional.fleets import Fleet, applying
from tests.functional.lab import uids

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("sandbox_only")]
# The five sites share one cluster here, so what is cluster-wide must differ.
FOR_A_SITE = {
    r"namespace: kube-system": "namespace: ${SITE}",
    r"(?m)(kind: ClusterRole(Binding)?\n(.*\n){0,2}  name: multus)$": r"\1-${SITE}",
    r"nodePort: 30505": "nodePort: ${WEB_PORT}",
    r'mnc: "?01"?': 'mnc: "${MNC}"',
}


def written(folder, files, amf=None):
    folder.mkdir()
    for number, file in enumerate(files):
        text = file.read_text()
        for pattern, variable in FOR_A_SITE.items():
            text = re.sub(pattern, variable, text)
        if amf and file.name == "amf-deployment.yaml":
            text = re.sub(r"image: \S*free5gc\S*", f"image: {amf}", text)
        (folder / f"{number:02}.yaml").write_text(text)
    return folder.name


@shared.needs_shared
def test_a_core_at_five_sites(terminal, lab):
    fleet, files = (
        Fleet(terminal, *"abcde", waves=[["a"]]),
        shared.corpus_set("free5gc"),
    )
    first, second, bad = (
        written(terminal.folder / f"core-{amf}", files[3:], amf)
        for amf in ("amf:1", "amf:2", "INVALID")
    )
    fleet.cnfs.update(
        core={"package": first, "needs": ["multus", "db"]},
        multus={
            "package": written(terminal.folder / "m", shared.corpus_set("multus")[:1])
        },
        db={"package": written(terminal.folder / "db", files[:3]), "needs": ["multus"]},
    )
    for number, (site, place) in enumerate(fleet.labs.items()):
        fleet.at(site).update(
            multus={"vars": {"SITE": place.namespace}},
            core={"vars": {"MNC": f"0{number}", "WEB_PORT": f"3170{number}"}},
        )

    def amfs():
        found = (
            place.find(o.deployment("free5gc-amf")) for place in fleet.labs.values()
        )
        return {
            one["spec"]["template"]["spec"]["containers"][0]["image"] for one in found
        }

    assert set(fleet.apply().values()) == {"changed"}
    assert (amfs(), fleet.last.err.count("Onboarded")) == ({"amf:1"}, 3)
    before = uids(fleet.labs["e"].pods())

    fleet.file["rollout"]["soak"] = "3s"
    fleet.cnfs["core"]["package"] = second
    assert set(fleet.apply().values()) == {"changed"}
    assert (amfs(), len(before - uids(fleet.labs["e"].pods()))) == ({"amf:2"}, 1)
    assert fleet.last.err.index("Wave 1 soaks") < fleet.last.err.index("-b: updating")

    fleet.forget_requests()
    fleet.cnfs["core"]["package"] = bad
    assert fleet.apply(code=1) == {"a": "restored"} | dict.fromkeys(
        "bcde", "not reached"
    )
    assert (amfs(), fleet.reached()) == ({"amf:2"}, ["a"])

    fleet.file["rollout"]["soak"] = 0
    fleet.cnfs["core"]["package"] = first
    fleet.apply()
    assert amfs() == {"amf:1"}

    fleet.file["sites"] = {}
    fleet.file["rollout"]["waves"] = []
    fleet.apply("--prune", "--delete-data")
    for site in fleet.last.json["sites"]:
        assert [name.rpartition("-")[2] for name in site["done"]] == [
            "core",
            "db",
            "multus",
        ]
        assert fleet.labs[site["site"][-1]].contents() == []


def edit(fleet, choose):
    """Change one key of a CNF, for all sites or for one."""
    name, site = choose(["db", "web"]), choose([None, *fleet.labs])
    if site and choose([True, False, False]):
        fleet.at(site)[name] = choose([None, {}])
        return
    keys = fleet.cnfs[name]
    if site:
        keys = fleet.at(site)[name] = fleet.at(site).get(name) or {}
    text, image = choose("123"), choose(["busybox:1", "busybox:2", "slow-1", "INVALID"])
    if name == "web":
        package = fleet.app(name, image, image.replace(":", ""))
        keys |= choose([{"vars": {"TEXT": text}}, {"package": package}])
    else:
        keys |= choose([{"set": {"text": text}}, {"values": [{"image": image}]}])


def as_the_file_says(fleet, site):
    wanted = {}
    for name, base in fleet.cnfs.items():
        if (own := fleet.at(site).get(name, {})) is None:
            continue
        keys = base | own
        if name == "db":
            wanted[name] = keys["values"][0]["image"], keys["set"]["text"]
        else:
            text = (fleet.terminal.folder / keys["package"] / "all.yaml").read_text()
            pod = json.loads(text.splitlines()[1])["spec"]["template"]["spec"]
            wanted[name] = pod["containers"][0]["image"], keys["vars"]["TEXT"]
    return wanted


@pytest.mark.both_apis
@pytest.mark.parametrize("seed", range(int(os.environ.get("FLEETS", "1"))))
def test_after_each_run_that_succeeds_the_fleet_equals_the_file(terminal, seed):
    chance = random.Random(f"{seed} {terminal.lab.lcm_api}")
    fleet = Fleet(terminal, "a", "b", "c", waves=[["a"]], max_failed=1)
    fleet.cnfs["web"] = {"package": fleet.app("web"), "vars": {"TEXT": "0"}}
    fleet.cnfs["db"] = {"package": fleet.chart("db"), "set": {"text": "0"}}
    fleet.cnfs["db"]["values"] = [{"image": o.IMAGE}]
    good = copy.deepcopy(fleet.file)
    for _ in range(12):
        for _ in range(chance.randint(1, 3)):
            edit(fleet, chance.choice)
        trouble = chance.choice([None, "silence", signal.SIGINT, signal.SIGKILL])
        wanted = {site: as_the_file_says(fleet, site) for site in fleet.labs}
        is_bad = "INVALID" in str(wanted)
        if trouble == "silence":
            fleet.silence(chance.choice("abc"))
        fleet.save()
        with applying(fleet, "--prune") as run:
            if isinstance(trouble, signal.Signals):
                while (line := run.stdout.readline()) and "ing " not in line:
                    pass
                time.sleep(chance.uniform(0, 2))
                run.send_signal(trouble)
            said, code = run.stdout.read(), run.wait()
        assert "Traceback" not in said, said
        assert trouble or (code == 0) != is_bad, said
        if code == 0:
            assert {site: fleet.runs(site) for site in fleet.labs} == wanted, said
        for proxy in fleet.proxies.values():
            proxy.lift()
        if is_bad:  # as a revert in Git
            fleet.file = copy.deepcopy(good)
            fleet.cnfs = fleet.file["cnfs"]
        good = copy.deepcopy(fleet.file)
        if code and chance.choice([True, False]):
            fleet.apply("--prune")
            for site in fleet.labs:
                assert fleet.runs(site) == as_the_file_says(fleet, site)
    fleet.apply("--prune")
    fleet("diff").ok()
    for site in fleet.labs:
        assert fleet.runs(site) == as_the_file_says(fleet, site)
