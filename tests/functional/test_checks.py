"""The conductor checks each instance, reports what it finds, and repairs drift."""

import json
import re
import shutil
import subprocess
import time

import pytest
import urllib3

from sandbox import programs
from sandbox.processes import TOOLS, free_port, wait_for
from sandbox.proxy import Fault, Reply
from sandbox.tacker_host import OUR_CONDUCTOR
from tests import objects as o
from tests.functional import versions, watching
from tests.functional.lab import assert_says, names, uid, uids
from tests.functional.watching import (
    last_check,
    repairs,
    rounds,
    until_checked,
    until_listed,
    until_repairs,
    until_well,
)

pytestmark = pytest.mark.usefixtures("sandbox_only")
both_apis, slow = pytest.mark.both_apis, pytest.mark.slow
PORT = free_port()
PAUSE = {"metadata": {"annotations": {"tacker-k8s-driver/reconcile": "disabled"}}}
WEB = o.deployment("web", container=versions.uses("c"))
OBJECTS = [o.config_map("c"), o.service("s"), WEB]


@pytest.fixture(scope="module")
def host(cluster, running_tacker):
    options = {"check_interval": 1, "request_timeout": 5, "metrics_port": PORT}
    with running_tacker(cluster, driver_options=options, program=OUR_CONDUCTOR) as it:
        yield it


def edit(lab, value="edited"):
    lab.patch(o.config_map("c"), {"data": {"key": value}})


def value(lab):
    return lab.find(o.config_map("c"))["data"]["key"]


@both_apis(slow=True)
def test_a_check_is_stored_and_shown_with_no_kubeconfig(lab, terminal):
    proxy = lab.proxy()
    cnf = versions.cnf(lab, "chart", OBJECTS, vim=proxy.vim).up()
    well = until_well(cnf)
    assert (well["objects"], well["ready"], well["drifted"]) == (3, 3, 0)

    helm_calls = lab.host.helm_script.with_suffix(".calls")
    before = helm_calls.read_text(), cnf.instance.show()
    proxy.requests.clear()
    rounds(cnf, 2)
    assert {request.method for request in proxy.requests} == {"GET"}
    assert (helm_calls.read_text(), cnf.instance.show()) == before

    terminal.export(KUBECONFIG=terminal.folder / "none")
    terminal("status", cnf.id).ok("check of", " s ago", "3 of 3 objects ready")
    lab.delete(o.service("s"))
    edit(lab, "hunter2hunter2")
    first = until_listed(cnf, {"Service/s": "missing", "ConfigMap/c": "changed"})
    assert "hunter2" not in json.dumps(first)
    rounds(cnf, 3)
    assert (last_check(cnf)["listed"], repairs(cnf)) == (first["listed"], [])
    since = f"since {first['listed'][0]['since']}"
    terminal("status", cnf.id).exits(1, "missing", "differs in data.key", since)
    lines = terminal("status", "--all", "-o", "json").exits(1).json
    [line] = [one for one in lines if one["id"] == cnf.id]
    assert (line["drifted"], line["error"], bool(line["checked"])) == (2, None, True)
    gauges = watching.metrics(PORT)
    assert gauges["tacker_k8s_check_troubles", cnf.id] == 2
    assert gauges["tacker_k8s_check_timestamp_seconds", cnf.id] > time.time() - 60

    cnf.update().completes()
    until_well(cnf)
    cnf.down()
    wait_for(lambda: not last_check(cnf), "the result to go")
    key = "tacker_k8s_check_troubles", cnf.id
    wait_for(lambda: key not in watching.metrics(PORT), "its metrics to go")


@both_apis
def test_lasting_drift_is_repaired_from_the_record(lab):
    site = lab.create(o.secret("site", WORD="first"))
    objs = [o.config_map("c", key="${WORD}"), o.service("s"), WEB, o.claim("data")]
    customize = {"variables_from": [{"secret": "site"}]}
    cnf = lab.cnf(objs, on_drift="repair", customize=customize).up()
    until_well(cnf)
    pods = uids(lab.pods())
    lab.patch(site, {"stringData": {"WORD": "second"}})
    lab.delete(o.claim("data"))
    lab.delete(o.service("s"))
    until_repairs(cnf, "COMPLETED")
    assert lab.find(o.service("s"))
    assert (value(lab), uids(lab.pods())) == ("first", pods)

    edit(lab)
    until_repairs(cnf, "COMPLETED", "COMPLETED")
    assert value(lab) == "first"
    wait_for(lambda: pods.isdisjoint(uids(lab.pods())), "its users to roll")
    left = {"PersistentVolumeClaim/data": "missing", "Secret/site": "changed"}
    listed = until_listed(cnf, left)["listed"]
    assert_says(str(listed), "it may hold data", "somebody asks for")
    rounds(cnf, 3)
    assert (len(repairs(cnf)), lab.find(o.claim("data"))) == (2, None)
    assert cnf.instance.revisions() == []
    assert watching.metrics(PORT)["tacker_k8s_repairs_total", "completed"] >= 2
    cnf.down(leaving=["Secret/site"])


@slow
@both_apis
@versions.either_source
def test_a_paused_object_is_left_and_a_fight_is_given_up(lab, terminal, source):
    cnf = versions.cnf(lab, source, OBJECTS, on_drift="repair").up()
    lab.patch(o.service("s"), PAUSE | {"spec": {"ports": [{"port": 81}]}})
    for count in (1, 2, 3):
        edit(lab)
        until_repairs(cnf, *["COMPLETED"] * count)
        assert value(lab) == "value"
    edit(lab)
    until_listed(cnf, {"Service/s": "changed", "ConfigMap/c": "changed"})
    rounds(cnf, 4)
    assert (len(repairs(cnf)), value(lab)) == (3, "edited")
    assert lab.find(o.service("s"))["spec"]["ports"][0]["port"] == 81
    terminal("status", cnf.id, "--stored").exits(
        1, "three times", "reconcile: disabled"
    )
    terminal("status", cnf.id).exits(1, "reconcile: disabled")
    cnf.update().completes()
    assert lab.find(o.service("s"))["spec"]["ports"][0]["port"] == 80
    assert value(lab) == "value"
    cnf.down()


@slow
@both_apis
def test_a_repair_that_fails_blocks_nothing(lab):
    proxy = lab.proxy()
    cnf = lab.cnf(OBJECTS, vim=proxy.vim, on_drift="repair").up()
    proxy.rule = lambda request: Reply(403, "not now") if request.is_write else None
    lab.delete(o.service("s"))
    until_repairs(cnf, *["FAILED"] * 3)
    until_checked(cnf, lambda result: "not now" in str(result))
    proxy.lift()
    cnf.update().completes()
    until_well(cnf)
    cnf.down()


@slow
@both_apis
def test_a_repair_gives_way_to_people(lab, terminal):
    proxy = lab.proxy()
    cnf = lab.cnf(OBJECTS, vim=proxy.vim, on_drift="repair").up()
    bad = lab.package([*OBJECTS, o.deployment("bad", "missing")])
    failed = cnf.instance.update(
        vnfdId=bad, params={"failure_grace": 0, "on_drift": "x"}
    )
    assert_says(failed.fails(), "on_drift", "report or repair")
    lab.delete(o.service("s"))
    until_listed(cnf, {"Service/s": "missing"})
    rounds(cnf, 3)
    assert (repairs(cnf), "has failed" in last_check(cnf)["error"]) == ([], True)

    proxy.rule = lambda request: time.sleep(3) if request.is_write else None
    failed.mark_failed()
    until_repairs(cnf, "PROCESSING")
    terminal("update", cnf.id, "--yes").ok("waiting for an automatic repair")
    proxy.lift()
    assert repairs(cnf) == ["COMPLETED"]
    cnf.down()


@slow
@both_apis
def test_what_is_wrong_with_one_instance_is_its_status_alone(lab):
    labs = [lab.another() for _ in range(3)]
    proxies = [lab.proxy(), lab.proxy()]
    silent, expired, lost = (
        one.cnf(o.config_map("a"), vim=vim).up()
        for one, vim in zip(labs, [*(p.vim for p in proxies), None], strict=True)
    )
    sound = lab.cnf(OBJECTS).up()
    proxies[0].rule = lambda _: Fault.NEVER_ANSWERED
    proxies[1].rule = lambda _: Fault.TOKEN_EXPIRED
    folder = lab.host.directory / "packages" / lab.vnfm.packages(lost.vnfd_id)[0]["id"]
    aside = shutil.move(folder, f"{folder}.aside")
    for cnf, why in (
        (silent, "no answer"),
        (expired, "Unauthorized"),
        (lost, "is gone"),
    ):
        until_checked(cnf, lambda result, why=why: why in result.get("error", ""))
    assert last_check(lost)["ready"] == 1
    lab.delete(o.service("s"))
    until_listed(sound, {"Service/s": "missing"})

    shutil.move(aside, folder)
    for proxy in proxies:
        proxy.lift()
    for cnf in (silent, expired, lost):
        until_well(cnf)
        cnf.down()
    sound.down()


def retaining(name, **policy):
    made = o.stateful_set(name)
    made["spec"]["persistentVolumeClaimRetentionPolicy"] = policy
    return made


@slow
@both_apis
def test_what_might_lose_data_is_left_to_a_person(lab):
    grown, lost = (
        retaining("a", whenScaled="Delete"),
        retaining("b", whenDeleted="Delete"),
    )
    generated, job = o.secret("db", password="{{ randAlphaNum 20 }}"), o.job("seed")
    cnf = versions.cnf(
        lab, "chart", [grown, lost, generated, job], on_drift="repair"
    ).up()

    def until_left(wanted):
        def reasons(result):
            return {o["name"]: o.get("notRepaired", "") for o in result["listed"]}

        until_checked(cnf, lambda r: all(v in reasons(r).get(k, "") for k, v in wanted))
        rounds(cnf, 3)
        assert repairs(cnf) == []

    lab.by_kubectl("scale", "statefulset/a", "--replicas=2")
    lab.delete(generated)
    lab.by_kubectl("delete", "job/seed")
    until_left([("a", "might delete claims"), ("db", "rotated"), ("seed", "run again")])
    lab.by_kubectl("delete", "statefulset/b")
    until_left([("b", "would start on an empty one")])
    lab.api.delete(lab.records()[0], lab.namespace)
    until_checked(cnf, lambda result: "has no record" in result.get("error", ""))
    cnf.instance.terminate().completes()


@slow
@both_apis
def test_a_second_try_rolls_the_users_of_what_the_first_has_mended(lab):
    proxy = lab.proxy()
    cnf = lab.cnf(OBJECTS, vim=proxy.vim).up()
    pods = uids(lab.pods())
    edit(lab)
    proxy.rule = lambda r: r.is_write and "deployments" in r.path and Reply(403, "no")
    only = {"update": {"only": [f"ConfigMap {lab.namespace}/c"]}}
    operation = cnf.instance.heal(additionalParams=only)
    operation.fails()
    assert (value(lab), uids(lab.pods())) == ("value", pods)
    proxy.lift()
    operation.retry().completes()
    wait_for(lambda: pods.isdisjoint(uids(lab.pods())), "its users to roll")
    cnf.instance.heal(additionalParams=only).completes()
    assert len(lab.all("ReplicaSet", "apps/v1")) == 2
    cnf.down()


@both_apis(slow=True)
def test_a_quiet_check_reads_metadata_alone_and_misses_no_change(lab):
    proxy = lab.proxy()
    lab.create(site := o.secret("site", TEXT="first"))
    variables = {"variables_from": [{"secret": "site"}]}
    objects = [o.config_map("c", key="${TEXT}"), WEB]
    cnf = lab.cnf(objects, vim=proxy.vim, customize=variables).up()

    def has_a_quiet_round():
        proxy.requests.clear()
        rounds(cnf, 1)
        media = [request.headers["Accept"] for request in list(proxy.requests)]
        return media and all("PartialObjectMetadata" in one for one in media)

    until_well(cnf)
    for text, expected in (("second", {"Secret/site": "changed"}), ("first", {})):
        if expected:
            wait_for(has_a_quiet_round, "a check that makes no plan")
        lab.patch(site, {"stringData": {"TEXT": text}})
        rounds(cnf, 2)
        assert watching.states(last_check(cnf)) == expected
    cnf.down(leaving=["Secret/site"])


def fault_management(lab, method, path, body=None):
    headers = {"Version": "1.3.0", "Content-Type": "application/json"}
    url = f"{lab.vnfm.url}/vnffm/v1/{path}"
    response = urllib3.request(method, url, json=body, headers=headers)
    assert response.status < 300, response.data
    return response.data and response.json()


@pytest.mark.v2
def test_a_lasting_trouble_has_one_alarm_until_it_ends(lab):
    def alarms():
        query = f"alarms?filter=(eq,managedObjectId,{cnf.id})"
        listed = fault_management(lab, "GET", query)
        return sorted((a["probableCause"], a["perceivedSeverity"]) for a in listed)

    heard, cnf = [], lab.cnf(OBJECTS).up()
    own = {"vnfInstanceSubscriptionFilter": {"vnfInstanceIds": [cnf.id]}}
    body = {"callbackUri": watching.listener(lab, heard), "filter": own}
    made = fault_management(lab, "POST", "subscriptions", body)
    lab.callback(fault_management, lab, "DELETE", f"subscriptions/{made['id']}")
    missing = f"Service {lab.namespace}/s is missing"
    changed = f"ConfigMap {lab.namespace}/c is changed"
    lab.delete(o.service("s"))
    edit(lab)
    wait_for(lambda: len(alarms()) == 2, "the alarms")
    rounds(cnf, 2)
    assert alarms() == [(changed, "WARNING"), (missing, "MAJOR")]
    edit(lab, "value")
    wait_for(lambda: alarms() == [(changed, "CLEARED"), (missing, "MAJOR")], "one")
    cnf.down()
    assert alarms() == [(changed, "CLEARED"), (missing, "CLEARED")]
    lab.vnfm.send("DELETE", cnf.instance.path)
    wait_for(lambda: len(heard) >= 4, "the notifications")
    assert sorted(one["notificationType"] for one in heard) == [
        *["AlarmClearedNotification"] * 2,
        *["AlarmNotification"] * 2,
    ]


@slow
@both_apis
def test_a_stateful_set_comes_back_to_its_claim(lab):
    cnf = lab.cnf(o.service("s"), o.stateful_set("db"), on_drift="repair").up()
    claim = uid(lab.find(o.claim("data-db-0")))
    lab.api.delete(o.stateful_set("db"), lab.namespace)
    until_repairs(cnf, "COMPLETED")
    until_well(cnf)
    assert (names(lab.pods()), uid(lab.find(o.claim("data-db-0")))) == (["db-0"], claim)
    cnf.down()


@slow
def test_the_alert_rules_are_sound_and_name_metrics_that_are_served(lab, tmp_path):
    rules = TOOLS.parent / "etc/prometheus-rules.yaml"
    cnf = lab.cnf(o.config_map("a")).up()
    until_well(cnf)
    served = {key[0] for key in watching.metrics(PORT)}
    assert set(re.findall(r"tacker_k8s_\w+", rules.read_text())) <= served
    cnf.down()

    labels = {"id": "1", "name": "amf", "severity": "warning"}
    summary = {"summary": "amf is no longer checked"}
    series = {
        "tacker_k8s_check_interval_seconds": "300x60",
        'tacker_k8s_check_timestamp_seconds{id="1",name="amf"}': "0x60",
        'tacker_k8s_check_timestamp_seconds{id="2",name="smf"}': "0+60x60",
    }
    case = {
        "interval": "1m",
        "input_series": [{"series": s, "values": v} for s, v in series.items()],
        "alert_rule_test": [
            {
                "eval_time": "50m",
                "alertname": "TackerK8sInstanceNotChecked",
                "exp_alerts": [{"exp_labels": labels, "exp_annotations": summary}],
            }
        ],
    }
    (tmp_path / "t").write_text(
        json.dumps({"rule_files": [str(rules)], "tests": [case]})
    )
    for words in (("check", "rules", rules), ("test", "rules", tmp_path / "t")):
        done = subprocess.run([programs.promtool(), *words], capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr
