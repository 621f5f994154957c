"""A whole heal: delete what holds no data, and then make everything again."""

from tacker_k8s_driver.engine import releases, renewal
from tacker_k8s_driver.engine.converge import Convergence
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.problems import raise_if_any
from tacker_k8s_driver.operations import instantiate
from tacker_k8s_driver.operations.instance import ErrorPoint, VnfInstance
from tacker_k8s_driver.rules.changes import Policy
from tacker_k8s_driver.rules.ownership import Healing
from tacker_k8s_driver.sources.cnf import Cnf

# What stands then was kept for its data, and is left as it is.
_POLICY = Policy(is_fresh=True, reruns_failed=True)


def clear(instance: VnfInstance) -> None:
    """The first half, in which Tacker asks to delete."""
    renewal.begin(instance.inventory)
    instance.reach(ErrorPoint.BEFORE_CLUSTER)
    _clear(instance, instance.cnf())


def _clear(instance: VnfInstance, cnf: Cnf) -> None:
    with instance.operation("delete_timeout") as op:
        releases.take_over(op, Healing.REPLACE)
        # Raise now what would otherwise stop the heal after it has deleted.
        change_set = Convergence(op, cnf.to_renew(op.context), _POLICY).diff()
        raise_if_any(change_set.problems)
        renewal.clear(op, cnf.rotated_secrets(op.context))


def restore(instance: VnfInstance, cnf: Cnf) -> list[Ref]:
    """The second half, in which Tacker asks to instantiate."""
    instance.reach(ErrorPoint.AT_CLUSTER)
    if renewal.is_uncleared(instance.inventory):
        _clear(instance, cnf)
    renewal.resume(instance.inventory)
    instance.set_namespace(cnf.namespace)
    with instance.operation("ready_timeout") as op:
        releases.take_over(op)
        deployed = instantiate.bring_up(op, cnf.to_renew(op.context), _POLICY)
    return instantiate.record(instance, cnf, deployed)
