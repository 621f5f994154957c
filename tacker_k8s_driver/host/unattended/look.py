"""One look at an instance. Whatever is wrong with it is a finding, and no failure."""

import time
from dataclasses import replace
from typing import Any

from tacker_k8s_driver.engine import present
from tacker_k8s_driver.host.database import DatabaseError, is_outage
from tacker_k8s_driver.host.instance import LOG, Instance
from tacker_k8s_driver.host.unattended.apis import Api
from tacker_k8s_driver.host.unattended.quiet import WellInstances
from tacker_k8s_driver.host.unattended.troubles import (
    CLUSTER,
    INSTANCE,
    PACKAGE,
    Finding,
)
from tacker_k8s_driver.kube import cluster as clusters
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.operations import status

SECONDS_TO_FIRST_ANSWER = 10


def _with_cluster(instance: Instance, finding: Finding, well: WellInstances) -> Finding:
    settings = instance.settings
    seconds, access = settings.request_timeout, instance.access
    first = min(seconds, SECONDS_TO_FIRST_ANSWER)
    if last := well.as_before(instance, first):
        return replace(finding, objects=last.objects, lacks_record=last.lacks_record)
    inventory = instance.inventory.copy()
    instance.context.session.close()  # a silent cluster must keep no connection
    with clusters.reached(access, settings, seconds, first, in_turn=True) as cluster:
        versions: clusters.Versions = {}
        cluster.versions = versions
        op = replace(instance.operation_on(cluster), inventory=inventory)
        instance.take_over(op)
        now = status.deployed(
            op, instance.levels, instance.cnf, lambda: instance.past_updates
        )
        objects = status.run(op, now.revision, now.repair, {})
    why = now.why_not_compared.partition("\n")[0]
    finding = replace(
        finding,
        objects=objects,
        errors={**({PACKAGE: why} if why else {}), **finding.errors},
        lacks_record=not present.recorded(op),
    )
    well.note(instance, finding, versions)
    return finding


def _finding(instance: Instance, well: WellInstances) -> Finding:
    why = instance.package(instance.vnfd_id).why_absent()
    errors = {PACKAGE: why} if why else {}
    finding = Finding(time.time(), None, errors, instance.name, instance.repairs_drift)
    try:
        return _with_cluster(instance, finding, well)
    except DatabaseError:
        raise
    except DriverError as error:
        return replace(finding, errors=errors | {CLUSTER: str(error.problems[0])})


def at(context: Any, api: Api, instance_id: str, well: WellInstances) -> Finding | None:
    """Return None if it is no longer to be checked."""
    try:
        instance = api.instance(context, instance_id)
        return _finding(instance, well) if instance else None
    except Exception as error:  # Tacker's own code reads its rows
        if is_outage(error):
            raise
        LOG.exception("[VNF instance %s] It cannot be checked", instance_id)
        why = (
            f"the check has failed with {type(error).__name__}; see the conductor's log"
        )
        return Finding(time.time(), None, {INSTANCE: why})
