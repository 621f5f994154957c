"""What an NFVO can read of the conductor's unattended work."""

import contextlib
import json

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from sandbox.processes import wait_for
from tests.functional.lab import sql

STATUS = "tacker-k8s-driver/status"


def last_check(cnf):
    stored = (cnf.instance.show().get("metadata") or {}).get(STATUS)
    return json.loads(stored) if stored else {}


def until_checked(cnf, holds, timeout=60):
    def found():
        result = last_check(cnf)
        return result and holds(result) and result

    try:
        return wait_for(found, "a check", timeout)
    except TimeoutError:
        raise AssertionError(f"the last check says {last_check(cnf)}") from None


def states(result):
    return {f"{o['kind']}/{o['name']}": o["state"] for o in result.get("listed", ())}


def until_listed(cnf, wanted):
    return until_checked(cnf, lambda r: "listed" in r and states(r) == wanted)


def until_well(cnf):
    return until_checked(cnf, lambda r: r.get("listed") == [] and "error" not in r)


def rounds(cnf, count):
    """Wait for that many more checks of an instance."""
    query = "SELECT checked FROM tacker_k8s_checks WHERE vnf_instance_id = :id"
    seen = set()

    def has_been_checked():
        seen.update(row["checked"] for row in sql(cnf.lab.host, query, id=cnf.id))
        return len(seen) > count

    wait_for(has_been_checked, f"{count} checks", interval=0.2)


def operations(cnf):
    path = f"/vnflcm/{cnf.lab.lcm_api}/vnf_lcm_op_occs"
    return cnf.lab.vnfm.call("GET", f"{path}?filter=(eq,vnfInstanceId,{cnf.id})")


def repairs(cnf):
    """Return the states of its automatic operations."""
    automatic = [one for one in operations(cnf) if one["isAutomaticInvocation"]]
    return sorted(one["operationState"] for one in automatic)


def until_repairs(cnf, *wanted):
    with contextlib.suppress(TimeoutError):
        wait_for(lambda: repairs(cnf) == sorted(wanted), "the repairs")
        return
    raise AssertionError(f"the repairs are {repairs(cnf)}, after {last_check(cnf)}")


def metrics(port):
    """Return each sample's value, by its name and the first of its labels' values."""
    text = urllib3.request("GET", f"http://127.0.0.1:{port}/metrics").data.decode()
    return {
        (sample.name, *list(sample.labels.values())[:1]): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def listener(lab, heard):
    """Return the URL of a subscriber, which adds each notification to a list."""

    def listen(handler):
        handler.status = 204
        if handler.command == "POST":
            heard.append(json.loads(handler.body))
        return b""

    return lab.serve(listen)
