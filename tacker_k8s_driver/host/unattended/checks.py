"""Checks each instance in turn, and acts on what lasts."""

import random
import time
from dataclasses import replace
from functools import partial
from typing import Any

from tacker_k8s_driver import conf
from tacker_k8s_driver.host import database, instance_metadata
from tacker_k8s_driver.host.instance import LOG
from tacker_k8s_driver.host.occurrences import UNFINISHED
from tacker_k8s_driver.host.unattended import check_rows, look, results, threads
from tacker_k8s_driver.host.unattended.apis import RUNNING, Api
from tacker_k8s_driver.host.unattended.quiet import WellInstances
from tacker_k8s_driver.host.unattended.supervisor import Supervisor
from tacker_k8s_driver.host.unattended.troubles import CheckHistory, Finding
from tacker_k8s_driver.model import metadata

# The pace is limited, and not the count of checks under way, so that silent clusters
# take no place from others. It leaves most of the processor to operations.
_SECONDS_BETWEEN_TURNS, _CHECKS_IN_A_TURN = 0.5, 5
_JITTER = 0.1
_LEAST_SECONDS_BETWEEN_ENROLMENTS = 60


class Checks:
    def __init__(self, apis: list[Api], supervisor: Supervisor) -> None:
        self._apis, self._supervisor = {api.name: api for api in apis}, supervisor
        self._settings, self._well = conf.load(), WellInstances()

    def start(self) -> None:
        interval, until = self._settings.check_interval, self._supervisor.stopping
        if interval:
            rarely = max(interval, _LEAST_SECONDS_BETWEEN_ENROLMENTS)
            threads.repeat("The search for instances", self._enrol, rarely, until)
            threads.repeat(
                "The checks' turn", self._turn, _SECONDS_BETWEEN_TURNS, until
            )

    def _enrol(self, context: Any) -> None:
        self._well.forget_expired()
        for api in self._apis.values():
            check_rows.enrol(context, api)

    def _turn(self, context: Any) -> None:
        longest = 2 * self._settings.request_timeout + 2 * look.SECONDS_TO_FIRST_ANSWER
        for row in check_rows.claim(context, _CHECKS_IN_A_TURN, longest):
            name = f"The check of {row.vnf_instance_id}"
            threads.start(name, partial(self._check, row))

    def _check(self, row: Any, context: Any) -> None:
        api, instance_id = self._apis[row.api], row.vnf_instance_id
        interval = self._settings.check_interval
        due = time.time() + interval * random.uniform(1 - _JITTER, 1 + _JITTER)

        if row.was_operated:
            self._well.forget(instance_id)
        if not (finding := look.at(context, api, instance_id, self._well)):
            if CheckHistory.of(row.watch).troubles:
                api.set_alarms(context, instance_id, [])
            check_rows.drop(context, row)
            return
        found = api.operations(context, instance_id=[instance_id], state=UNFINISHED)
        if any(one.state in RUNNING for one in found):  # it has seen work half done
            database.write(context, lambda s: check_rows.finish(s, row, due=due))
        else:
            self._act(context, row, replace(finding, is_blocked=bool(found)), due)

    def _act(self, context: Any, row: Any, finding: Finding, due: float) -> None:
        api, instance_id = self._apis[row.api], row.vnf_instance_id
        interval, before = self._settings.check_interval, CheckHistory.of(row.watch)
        history = before.after(finding, was_operated=row.was_operated)
        found, names = results.findings(finding, history), history.to_repair(finding)
        with database.writing(context) as session:
            if not check_rows.finish(
                session,
                row,
                due=due,
                was_operated=False,
                name=finding.name or row.name or instance_id,
                checked=finding.time,
                watch=history.without_drift_of(names).to_stored(),
            ):
                return
            shown = instance_metadata.load(session, api.metadata, instance_id)
            stored = shown.get(metadata.STATUS)
            if text := results.to_store(found, stored, finding.time, interval):
                instance_metadata.store(
                    session, api.metadata, instance_id, metadata.STATUS, text
                )
        if before.troubles or history.troubles or text:
            lasting = [one for one in history.troubles if one.is_lasting]
            api.set_alarms(context, instance_id, lasting)
        if names and not self._supervisor.stopping.is_set():
            LOG.warning("[VNF instance %s] Repairing %s", instance_id, ", ".join(names))
            self._supervisor.repair(context, api, instance_id, names)
