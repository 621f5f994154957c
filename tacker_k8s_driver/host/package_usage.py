"""Which packages are IN_USE, and in which project an instance's package must be.

Tacker looks an instance's package up in the caller's project, and lets anybody
delete one that is NOT_IN_USE, even if it is an instance's way back.
"""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from tacker_k8s_driver.host.database import (
    DESCRIPTORS,
    INSTANCES,
    INSTANTIATED,
    LEGACY_VNFDS,
    OCCURRENCES,
    PACKAGES,
    V2_INSTANCES,
)
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.rules import revisions


def _package_of(vnfd_id: str) -> tuple[Any, ...]:
    described = sa.select(DESCRIPTORS.c.package_uuid).where(
        DESCRIPTORS.c.vnfd_id == vnfd_id, DESCRIPTORS.c.deleted == 0
    )
    return PACKAGES.c.id.in_(described), PACKAGES.c.deleted == 0


def _users(session: Session, vnfd_id: str) -> dict[str, str]:
    """Return the project of each instance that has the package, or had it last."""
    mine, params = INSTANCES.c, INSTANTIATED.c.additional_params
    present = sa.select(mine.id, mine.tenant_id).where(mine.deleted == 0)
    users = dict(session.execute(present.where(mine.vnfd_id == vnfd_id)).all())
    earlier = (
        present.add_columns(params)
        .join(INSTANTIATED, INSTANTIATED.c.vnf_instance_id == mine.id)
        .where(
            mine.vnfd_id != vnfd_id,
            mine.instantiation_state == "INSTANTIATED",
            sa.cast(params, sa.Text).contains(vnfd_id, autoescape=True),
        )
    )
    for instance_id, project, stored in session.execute(earlier):
        if revisions.previous_vnfd_id(stored) == vnfd_id:
            users[instance_id] = project
    return users


def _set_state(session: Session, vnfd_id: str, state: str) -> None:
    other = PACKAGES.c.usage_state != state
    statement = sa.update(PACKAGES).where(*_package_of(vnfd_id), other)
    session.execute(statement.values(usage_state=state))


def _refusal(vnfd_id: str, reason: str) -> DriverError:
    return DriverError(Problem(reason, subject=f"VNFD {vnfd_id}"))


def _check_may_move(
    session: Session, vnfd_id: str, home: str, project: str, callers_project: str
) -> None:
    if home != callers_project or set(_users(session, vnfd_id).values()) - {project}:
        raise _refusal(
            vnfd_id,
            f"its package belongs to project {home}, where the instance's owner could "
            f"not use it; onboard one with another id in project {project}, as "
            "another --package-version gives",
        )


def _home(session: Session, vnfd_id: str) -> str:
    query = sa.select(PACKAGES.c.tenant_id).where(*_package_of(vnfd_id))
    if (home := session.scalar(query.with_for_update())) is None:
        raise _refusal(vnfd_id, "its package has been deleted")
    return str(home)


def hold(session: Session, vnfd_id: str, project: str, callers_project: str) -> None:
    """Keep a package from being deleted. Raise if ``project`` could never have it."""
    if (home := _home(session, vnfd_id)) != project:
        _check_may_move(session, vnfd_id, home, project, callers_project)
    _set_state(session, vnfd_id, "IN_USE")


def hand_over(
    session: Session, vnfd_id: str, project: str, callers_project: str
) -> None:
    """Move what an admin has onboarded for a member's instance into its project."""
    if (home := _home(session, vnfd_id)) != project:
        _check_may_move(session, vnfd_id, home, project, callers_project)
        moved = {"tenant_id": project}
        session.execute(sa.update(PACKAGES).where(*_package_of(vnfd_id)).values(moved))
        legacy = sa.update(LEGACY_VNFDS).where(LEGACY_VNFDS.c.id == vnfd_id)
        session.execute(legacy.values(moved))


def use(session: Session, vnfd_id: str) -> None:
    """For a v2 instance, which has no project."""
    _set_state(session, vnfd_id, "IN_USE")


def _is_awaited(session: Session, vnfd_id: str, settled: str) -> bool:
    """Say whether another instance's update is on its way to the package."""
    columns = OCCURRENCES.c
    query = sa.select(columns.id).where(
        columns.operation_state.in_(("STARTING", "PROCESSING")),
        columns.operation == "HEAL",
        columns.vnf_instance_id != settled,
        sa.cast(columns.operation_params, sa.Text).contains(vnfd_id, autoescape=True),
    )
    return session.scalar(query.limit(1)) is not None


def refresh(
    session: Session,
    vnfd_ids: Collection[str],
    instance_id: str,
    *,
    is_leaving: bool = False,
) -> None:
    """Call when that instance's update is over, or when it is terminated."""
    for vnfd_id in sorted(vnfd_ids):
        of_v2 = sa.select(V2_INSTANCES.c.id).where(V2_INSTANCES.c.vnfdId == vnfd_id)
        users = {*_users(session, vnfd_id), *session.scalars(of_v2)}
        users.discard(instance_id if is_leaving else "")
        is_used = users or _is_awaited(session, vnfd_id, instance_id)
        _set_state(session, vnfd_id, "IN_USE" if is_used else "NOT_IN_USE")
