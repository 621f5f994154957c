"""The two halves of a whole heal, between which Tacker destroys every row.

Its retry may skip the first half. So the rows say whether their objects are still to be
replaced, or were kept.
"""

from collections.abc import Sequence

from tacker_k8s_driver.host.rows import Healing
from tacker_k8s_driver.host.v1 import update
from tacker_k8s_driver.host.v1.call import Call
from tacker_k8s_driver.host.v1.error_points import ErrorPoint
from tacker_k8s_driver.host.v1.instance import V1Instance, load
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.operations import renew
from tacker_k8s_driver.rules.ownership import Role


def _mark(instance: V1Instance, healing: Healing) -> None:
    instance.store.mark(list(instance.inventory), healing)


def _take_down(call: Call) -> None:
    with call.operation("delete_timeout") as op:
        renew.take_down(op, call.instance.cnf_to_renew()).check()
    _mark(call.instance, Healing.KEEP)


def delete(call: Call) -> None:
    """The first half. For an update nothing is deleted."""
    # Before anything that can fail.
    _mark(call.instance, Healing.KEEP if call.update else Healing.REPLACE)
    call.reach(ErrorPoint.BEFORE_CLUSTER)
    if not call.update:
        _take_down(call)


def recover_info(call: Call) -> None:
    """Tacker has cleared it in memory, and would save that on a failure."""
    saved = load(call.context, call.vnf.id)
    if call.update:
        call.vnf.instantiated_vnf_info = saved.instantiated_vnf_info
    else:
        call.set_levels(V1Instance(call.context, saved).levels)


def instantiate(call: Call) -> Sequence[Ref]:
    """The second half."""
    instance = call.instance
    call.reach(ErrorPoint.AT_CLUSTER)
    if call.update:
        _mark(instance, Healing.NO)
        return update.run(call, call.update)
    # An orphaned Pod that stayed would be adopted again, and so not be healed.
    if (
        instance.inventory.having(Role.DEPENDENT)
        or instance.store.healing is Healing.REPLACE
    ):
        _take_down(call)
    _mark(instance, Healing.NO)
    cnf = instance.cnf_to_renew()
    call.set_namespace(cnf.namespace)
    with call.operation("ready_timeout") as op:
        result = renew.bring_up(op, cnf).check()
    call.set_vnfcs(result)
    call.log.info("%d objects are ready", len(result.refs))
    return result.refs
