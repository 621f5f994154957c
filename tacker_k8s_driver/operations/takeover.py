"""Makes the inventory of an instance of Tacker's v2 drivers, which keep none.

It writes nothing to the cluster.
"""

from dataclasses import replace

from tacker_k8s_driver.engine import releases, survey
from tacker_k8s_driver.engine.operation import Operation
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package import v2
from tacker_k8s_driver.rules import order
from tacker_k8s_driver.rules.ownership import TACKER_LABEL, Provenance, Record, Role
from tacker_k8s_driver.sources.cnf import Cnf

_BUILT_IN = Provenance.BUILT_IN_DRIVER


def _record_files(op: Operation, cnf: Cnf) -> None:
    named = (
        Record(
            m.ref.within(namespace, m.ref.name),
            order.tier(m.ref).value,
            source=m.source,
            provenance=_BUILT_IN,
        )
        for m in cnf.contents.manifests
        if m.ref.name and m.ref.group_kind not in kinds.UNSTORED
        # Tacker moves most kinds into the request's namespace, and not all.
        for namespace in {cnf.namespace, m.ref.namespace or cnf.namespace}
    )
    served = {record.ref.key: record for record in op.still_served(named)}
    unknown = [record for record in served.values() if not op.inventory.get(record.ref)]
    selector = f"{TACKER_LABEL}={op.owner.id}"
    live = op.read(unknown, op.cluster.find_among((r.ref for r in unknown), selector))
    op.inventory.write(
        replace(record, uid=obj.uid)
        for record in unknown
        if (obj := live[record.ref.key]) and obj.labels.get(TACKER_LABEL) == op.owner.id
    )


def _record_labelled(op: Operation) -> None:
    selector = f"{TACKER_LABEL}={op.owner.id}"
    op.inventory.write(
        Record(obj.ref, order.tier(obj.ref).value, obj.uid, provenance=_BUILT_IN)
        for obj in survey.unrecorded(op, selector, [op.current.namespace])
    )


def record_strays(op: Operation) -> None:
    """For a terminate. Tacker's change_vnfpkg forgets what the new files lack."""
    try:
        _record_labelled(op)
    except DriverError as error:
        op.log.warning("Objects that its files do not name may stay: %s", error)


def run(op: Operation, cnf: Cnf) -> None:
    """It may be repeated."""
    if cnf.request.files and cnf.contents.problems:
        # Tacker's modify takes any package, whatever files the instance names.
        _record_labelled(op)
    elif cnf.request.files:
        _record_files(op, cnf)
    # Only its name says whose a release is.
    release = kinds.RELEASE.within(cnf.namespace, v2.release_name(op.owner.id))
    is_named = any(one.name == release.name for one in cnf.request.releases)
    if is_named and not op.inventory.get(release) and op.context.history(release):
        record = Record(release, 0, role=Role.RELEASE, provenance=_BUILT_IN)
        op.inventory.write([record])
    releases.record_made_by_helm(op)
