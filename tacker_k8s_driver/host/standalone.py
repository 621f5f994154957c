"""Reaches Tacker's database and VIMs from a command, with no service running."""

import contextlib
import importlib
import logging
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

import sqlalchemy as sa
from oslo_config import cfg
from oslo_db import exception as db_exception
from sqlalchemy.orm import configure_mappers

from tacker_k8s_driver.model.problems import DriverError

if TYPE_CHECKING:  # it imports Tacker, which must be set up first
    from tacker_k8s_driver.host.catalog import Catalog, Entry


@contextlib.contextmanager
def opened(config_files: list[str] | None) -> Iterator["Catalog"]:
    """Configure Tacker as its conductor would."""
    warnings.simplefilter("ignore")
    logging.getLogger().addHandler(logging.NullHandler())
    try:
        # From Tacker 16 this chooses native threads, and so must come first.
        with contextlib.suppress(ModuleNotFoundError):
            importlib.import_module("tacker.cmd.conductor")
        conductor = importlib.import_module("tacker.conductor.conductor_server")
    except ImportError as error:
        raise DriverError(
            f"this command must run where Tacker is installed ({error})"
        ) from None
    from tacker import context, objects
    from tacker.common import exceptions
    from tacker.db import api
    from tacker.sol_refactored import objects as v2_objects

    from tacker_k8s_driver.host.catalog import Catalog

    try:
        conductor.init([], default_config_files=config_files)
        if not cfg.CONF.database.connection:
            raise DriverError("[database] connection is not set; give --config-file")
        cfg.CONF.set_override("max_retries", 0, "database")
        objects.register_all()
        v2_objects.register_all()
        api.get_engine()
        configure_mappers()  # Tacker reads backrefs before its first query
        yield Catalog(context.get_admin_context())
    except (
        cfg.Error,
        db_exception.DBError,
        sa.exc.SQLAlchemyError,
        exceptions.TackerException,
    ) as error:
        raise DriverError(str(error)) from None


def find_credentials(entry: "Entry") -> None:
    """A v2 instance has its own copy of them."""
    from tacker_k8s_driver.host.v1 import vims
    from tacker_k8s_driver.host.v1.instance import V1Instance

    instance, vim_type = entry.instance, entry.vim.type or "kubernetes"
    if isinstance(instance, V1Instance):
        vim = vims.registered(instance.context, instance.vnf)
        instance.access_info, vim_type = dict(vim["access_info"]), vim["vim_type"]
    if vim_type != "kubernetes":
        raise DriverError(f"the instance's VIM is of type {vim_type}, not kubernetes")
