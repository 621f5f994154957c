"""Finds v2 instances in Tacker's database, for a command on Tacker's host."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from tacker.sol_refactored import objects
from tacker.sol_refactored.common import exceptions, vim_utils
from tacker.sol_refactored.nfvo.nfvo_client import NfvoClient

from tacker_k8s_driver.engine.inventory import Inventory, NullStore
from tacker_k8s_driver.host import tables
from tacker_k8s_driver.host.occurrences import UNFINISHED
from tacker_k8s_driver.host.v2.instance import V2Instance, access_info_of, vim_of
from tacker_k8s_driver.model.problems import DriverError

_CREDENTIALS = {"bearer_token", "password"}


class FoundInstance(V2Instance):
    """One that no operation of this process works on."""

    def __init__(self, context: Any, inst: Any, nfvo: Any, *, has_tables: bool) -> None:
        super().__init__(context, inst, nfvo)
        if not has_tables:  # then only Tacker's own drivers have served v2
            self.inventory = Inventory(NullStore())
        self.is_instantiated = inst.instantiationState == "INSTANTIATED"
        self.vim = vim_of(inst.get("vimConnectionInfo"))
        # The VIM of an instantiate that failed, if its request named none.
        self.default_vim_id = ""
        if not self.is_instantiated and self.inventory:
            self._take_last_request()

    @cached_property
    def _occurrences(self) -> list[Any]:
        found = objects.VnfLcmOpOccV2.get_by_filter(self.context, vnfInstanceId=self.id)
        return sorted(found, key=lambda one: one.startTime)

    def _take_last_request(self) -> None:
        for one in [o for o in self._occurrences if o.operation == "INSTANTIATE"][-1:]:
            self.accept(one.operationParams.to_dict())
            self.vim = vim_of(one.operationParams.get("vimConnectionInfo"))

    @property
    def unfinished(self) -> tuple[str, str] | None:
        found = [one for one in self._occurrences if one.operationState in UNFINISHED]
        return (found[-1].operation, found[-1].operationState) if found else None

    @cached_property
    def access_info(self) -> Mapping[str, Any]:  # type: ignore[override]
        vim = self.vim
        # With encryption on, Tacker drops them from an op-occ that has ended.
        if vim is None or not _CREDENTIALS & (vim.get("accessInfo") or {}).keys():
            vim_id = self.default_vim_id if vim is None else vim.get("vimId")
            if not vim_id:
                raise DriverError("Tacker no longer knows the instance's VIM")
            try:
                vim = vim_utils.get_vim(self.context, vim_id)
            except exceptions.SolException as error:
                raise DriverError(
                    f"cannot get the VIM's credentials: {error}"
                ) from None
        return access_info_of(vim)


def find(context: Any, **columns: str) -> Iterator[FoundInstance]:
    if listed := objects.VnfInstanceV2.get_by_filter(context, **columns):
        nfvo, has_tables = NfvoClient(), not tables.missing()
        for inst in listed:
            yield FoundInstance(context, inst, nfvo, has_tables=has_tables)
