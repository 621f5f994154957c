"""The VIMs that v1 instances are linked to."""

import time
from typing import Any

import sqlalchemy as sa
from tacker.db.nfvo.nfvo_db import Vim
from tacker.vnflcm import utils

from tacker_k8s_driver import conf
from tacker_k8s_driver.host import database
from tacker_k8s_driver.host.occurrences import Occurrence
from tacker_k8s_driver.model.fields import Json, dig
from tacker_k8s_driver.model.problems import DriverError


def vim_id_of(vnf: Any, occurrence: Occurrence | None = None) -> str | None:
    """None means the default VIM. For an instantiate, its request decides."""
    if occurrence and occurrence.operation == "INSTANTIATE":
        links = occurrence.body.get("vimConnectionInfo") or [{}]
        vim_id: str | None = dig(links[0], "vimId")
        return vim_id
    return next((link.vim_id for link in vnf.vim_connection_info or ()), None)


def registered(context: Any, vnf: Any) -> Json:
    try:
        return dict(utils.get_vim(context, vnf.vim_connection_info))
    except Exception as error:  # whatever Keystone's or Barbican's client raises
        raise DriverError(f"cannot get the VIM's credentials: {error}") from None


class Vims:
    """Asks Barbican once in half a round for a VIM, and not for each instance."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, ...], Json] = {}
        self._since = time.monotonic()

    def may_be_kubernetes(self, context: Any, vim_id: str | None, project: str) -> bool:
        """One that is gone may have been, and the instance's status will say so."""
        columns = Vim.__table__.c
        is_default = columns.is_default & (columns.tenant_id == project)
        query = sa.select(columns.type).order_by(columns.created_at.desc())
        query = query.where(columns.id == vim_id if vim_id else is_default)
        return all(
            row.type == "kubernetes" for row in database.read(context, query)[:1]
        )

    def access_info(self, context: Any, vnf: Any) -> Json:
        if time.monotonic() - self._since > conf.load().check_interval / 2:
            self._known, self._since = {}, time.monotonic()
        known = self._known
        key = vnf.tenant_id, *(link.vim_id for link in vnf.vim_connection_info or ())
        if key not in known:
            context.tenant_id = vnf.tenant_id  # with no link, its default VIM counts
            known[key] = dict(registered(context, vnf)["access_info"])
        return known[key]
