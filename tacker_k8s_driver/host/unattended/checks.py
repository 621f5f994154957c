"""Checks each instance in turn, and acts on what lasts."""

import random
import time
from dataclasses import replace
from functools import partial
from typing import Any

from tacker_k8s_driver import conf
from tacker_k8s_driver.host import database, instance_metadata
from tacker_k8s_driver.host.database import DatabaseError
from tacker_k8s_driver.host.instance import Instance
from tacker_k8s_driver.host.unattended import check_rows, results, threads
from tacker_k8s_driver.host.unattended.apis import RUNNING, Api
from tacker_k8s_driver.host.unattended.supervisor import Supervisor
from tacker_k8s_driver.host.unattended.troubles import CLUSTER, PACKAGE, Finding, Watch
from tacker_k8s_driver.kube import cluster as clusters
from tacker_k8s_driver.model import metadata
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.operations import status

# The pace is limited, and not the count of checks under way, so that silent clusters
# take no place from others. It leaves most of the processor to operations.
_SECONDS_BETWEEN_TURNS, _CHECKS_IN_A_TURN = 0.5, 5
_SECONDS_TO_FIRST_ANSWER = 10
_REQUESTS_AT_ONCE = 2
_JITTER = 0.1
_LEAST_SECONDS_BETWEEN_ENROLMENTS = 60


def _read_cluster(instance: Instance) -> tuple[list[status.ObjectStatus], str]:
    settings = replace(instance.settings, max_concurrency=_REQUESTS_AT_ONCE)
    seconds, access = settings.request_timeout, instance.access
    inventory = instance.inventory.copy()
    instance.context.session.close()  # a silent cluster must keep no connection
    first = min(seconds, _SECONDS_TO_FIRST_ANSWER)
    with clusters.reached(access, settings, seconds, first) as cluster:
        op = replace(instance.operation_on(cluster), inventory=inventory)
        instance.take_over(op)
        now = status.deployed(
            op, instance.levels, instance.cnf, lambda: instance.past_updates
        )
        return status.run(op, now.revision, now.repair, {}), now.why_not_compared


def look_at(instance: Instance) -> Finding:
    """Whatever is wrong with one instance is that instance's status."""
    objects, errors = None, {}
    try:
        instance.package(instance.vnfd_id).check_present()
    except DatabaseError:
        raise
    except DriverError as error:
        errors[PACKAGE] = str(error)
    try:
        objects, why_not_compared = _read_cluster(instance)
        if why_not_compared:
            errors.setdefault(PACKAGE, why_not_compared.partition("\n")[0])
    except DatabaseError:
        raise
    except DriverError as error:
        errors[CLUSTER] = str(error.problems[0])
    except Exception as error:
        instance.log.exception("Its check has failed")
        errors[CLUSTER] = f"the check has failed with {type(error).__name__}"
    return Finding(time.time(), objects, errors)


class Checks:
    def __init__(self, apis: list[Api], supervisor: Supervisor) -> None:
        self._apis, self._supervisor = {api.name: api for api in apis}, supervisor

    def start(self) -> None:
        interval, until = conf.load().check_interval, self._supervisor.stopping
        if interval:
            rarely = max(interval, _LEAST_SECONDS_BETWEEN_ENROLMENTS)
            threads.repeat("The search for instances", self._enrol, rarely, until)
            threads.repeat(
                "The checks' turn", self._turn, _SECONDS_BETWEEN_TURNS, until
            )

    def _enrol(self, context: Any) -> None:
        for api in self._apis.values():
            check_rows.enrol(context, api)

    def _turn(self, context: Any) -> None:
        longest = 2 * conf.load().request_timeout + _SECONDS_TO_FIRST_ANSWER
        for row in check_rows.claim(context, _CHECKS_IN_A_TURN, longest):
            name = f"The check of {row.vnf_instance_id}"
            threads.start(name, partial(self._check, row))

    def _check(self, row: Any, context: Any) -> None:
        api, instance_id = self._apis[row.api], row.vnf_instance_id
        interval, before = conf.load().check_interval, Watch.of(row.watch)
        due = time.time() + interval * random.uniform(1 - _JITTER, 1 + _JITTER)

        def unfinished() -> set[str]:
            states = (*RUNNING, "FAILED_TEMP")
            found = api.operations(context, instance_id=[instance_id], state=states)
            return {one.state for one in found}

        if not (instance := api.instance(context, instance_id)):
            if before.troubles:
                api.set_alarms(context, instance_id, [])
            check_rows.drop(context, row)
            return
        finding = look_at(instance)
        if not (states := unfinished()).isdisjoint(RUNNING):  # it saw work half done
            database.write(context, lambda s: check_rows.finish(s, row, due=due))
            return
        watch = before.after(finding, was_operated=row.was_operated)
        repairs = instance.repairs_drift
        found = results.findings(finding, watch, repairs=repairs)
        names = watch.to_repair(finding) if repairs and not states else []
        stored = instance.metadata.get(metadata.STATUS)
        with database.writing(context) as session:
            if not check_rows.finish(
                session,
                row,
                due=due,
                was_operated=False,
                name=instance.name,
                checked=finding.time,
                watch=watch.with_repair(names, finding.time).to_stored(),
            ):
                return
            if text := results.to_store(found, stored, finding.time, interval):
                instance_metadata.store(
                    session, api.metadata, instance_id, metadata.STATUS, text
                )
        if before.troubles or watch.troubles or text:
            lasting = [one for one in watch.troubles if one.is_lasting]
            api.set_alarms(context, instance_id, lasting)
        if names and not self._supervisor.stopping.is_set():
            instance.log.warning("Repairing %s", ", ".join(names))
            self._supervisor.repair(context, api, instance_id, names)
