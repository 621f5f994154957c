"""Instantiate, scale, heal and terminate on the v2 API."""

from dataclasses import replace
from functools import partial

from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.host.v2 import info as infos
from tacker_k8s_driver.host.v2 import properties
from tacker_k8s_driver.host.v2.call import Call
from tacker_k8s_driver.model import metadata
from tacker_k8s_driver.model.problems import DriverError, raise_if_any
from tacker_k8s_driver.operations import (
    adopt,
    heal,
    instantiate,
    renew,
    scale,
    takeover,
    terminate,
)
from tacker_k8s_driver.operations.result import Result
from tacker_k8s_driver.operations.scale import Attempt
from tacker_k8s_driver.package import v2
from tacker_k8s_driver.package.request import KEEP_DATA, switch
from tacker_k8s_driver.package.update import Update
from tacker_k8s_driver.rules.replicas import ReplicaPolicy
from tacker_k8s_driver.sources import editing


def _take_over_try(call: Call, op: Operation) -> None:
    """The stock conductor may have made the earlier try."""
    if call.has_written and not op.inventory:
        cnf = call.instance.cnf()
        if not cnf.contents.problems:  # or it has made nothing
            takeover.run(op, cnf)


def _take_properties(call: Call) -> None:
    instance = call.instance
    params = instance.params
    defaults = instance.definition.defaults_of(instance.vnfd_id)
    update = properties.added_to(
        Update(params=params),
        call.inst.get("vnfConfigurableProperties") or {},
        lambda _: defaults.request(params),
    )
    raise_if_any(update.problems)
    if update.edits:
        params = editing.edited(params, update.edits, defaults)
        instance.info = infos.with_metadata(instance.info, {v2.PARAMS: params})


def run_instantiate(call: Call) -> ReplicaPolicy:
    instance = call.instance
    instance.accept(call.request)
    _take_properties(call)
    switch(instance.params, KEEP_DATA)
    cnf = instance.cnf()
    if not cnf.contents.manifests:  # then it fails without the cluster
        raise_if_any(cnf.contents.problems)
    home = {"namespace": cnf.namespace, "tenant": cnf.namespace}
    instance.info = infos.with_metadata(instance.info, home)
    connect, is_retry = partial(call.operation, "ready_timeout"), call.has_written
    if cnf.request.adopts:
        result = adopt.run(connect, cnf, is_retry=is_retry).check()
    else:
        with connect() as op:
            _take_over_try(call, op)
            result = instantiate.run(op, cnf, is_retry=is_retry).check()
    info = infos.with_contents(instance.info, cnf, result.refs, instance.id)
    call.finish(instance.with_pods(result, info))
    call.note({metadata.KEPT: None})
    call.log.info("%d objects are ready", len(result.refs))
    return result.replica_policy


def undo_instantiate(call: Call) -> None:
    instance = call.instance
    if not (instance.inventory or call.has_written):
        return
    instance.accept(call.request)
    with call.operation("delete_timeout") as op:
        _take_over_try(call, op)
        terminate.run(op, terminate.ROLLBACK, instance.cnf).check()
    call.log.info("Every object is gone")


def run_terminate(call: Call) -> None:
    instance, options = call.instance, terminate.FORCEFUL
    if call.request["terminationType"] != "FORCEFUL":
        options = terminate.graceful(
            call.request.get("gracefulTerminationTimeout") or None
        )
    options = terminate.with_choice_of_data(options, instance.params, call.params)
    with call.operation("delete_timeout") as op:
        if instance.was_made_by_tackers_driver:
            takeover.record_strays(op)
        kept = terminate.run(op, options, instance.cnf).check().left
    call.finish({"flavourId": instance.info["flavourId"], "vnfState": "STOPPED"})
    call.note({metadata.KEPT: ", ".join(map(str, kept)) or None})
    call.log.info("Every object is gone")


def _scaled(call: Call, level: int, attempt: Attempt) -> Result:
    instance, aspect = call.instance, call.request["aspectId"]
    cnf = instance.cnf({aspect: level})
    with call.operation("ready_timeout") as op:
        result = scale.run(op, cnf, aspect, attempt, instance.vnfcs).check()
    call.log.info("Aspect %s is at level %d", aspect, level)
    return result


def run_scale(call: Call) -> None:
    """Tacker adds the steps to the stored level afterwards."""
    aspect, steps = call.request["aspectId"], call.request["numberOfSteps"]
    level = call.instance.levels.get(aspect, 0)
    level += steps if call.request["type"] == "SCALE_OUT" else -steps
    # Tacker checked this when it accepted the request, and without its lock.
    if not 0 <= level <= call.instance.flavour.max_levels.get(aspect, 0):
        raise DriverError(
            f"the aspect {aspect} has no level {level}, and nothing was changed"
        )
    attempt = Attempt.RETRY if call.has_written else Attempt.FIRST
    call.finish(call.instance.with_pods(_scaled(call, level, attempt)))


def undo_scale(call: Call) -> None:
    if call.has_written:
        level = call.instance.levels.get(call.request["aspectId"], 0)
        call.save_vnfcs(_scaled(call, level, Attempt.ROLLBACK))


def _heal_whole(call: Call) -> Result:
    instance = call.instance
    with call.operation("delete_timeout") as op:
        renew.take_down(op, instance.cnf_to_renew()).check()
    with call.operation("ready_timeout") as op:
        result = renew.bring_up(op, instance.cnf_to_renew()).check()
    return replace(result, pods=result.pods and replace(result.pods, is_whole=True))


def run_heal(call: Call) -> None:
    instance = call.instance
    if (named := call.request.get("vnfcInstanceId")) is None:
        result = _heal_whole(call)
    else:
        cnf, ids = instance.cnf(), infos.resource_ids(instance.info, named)
        with call.operation("ready_timeout") as op:
            result = heal.run(op, cnf, instance.vnfcs, ids).check()
    call.finish(instance.with_pods(result))
    call.log.info("It is healed")
