"""Chooses between Tacker's REST API and its database."""

import argparse
import importlib.util
import os
from contextlib import AbstractContextManager

from oslo_config import cfg

from tacker_k8s_driver.cli import output
from tacker_k8s_driver.cli.fleet.members import Fleet


def _finds_tacker_conf(args: argparse.Namespace) -> bool:
    """On Tacker's host, ``status NAME`` has never needed --config-file."""
    has_other_way = args.os_cloud or args.kubeconfig or args.context
    if args.module != "status" or args.all or has_other_way:
        return False
    readable = [f for f in cfg.find_config_files("tacker") if os.access(f, os.R_OK)]
    if not readable or not importlib.util.find_spec("tacker"):
        return False
    output.remark(f"Reading the database that {readable[0]} names.")
    return True


def opened(args: argparse.Namespace) -> AbstractContextManager[Fleet]:
    if args.config_file and (args.kubeconfig or args.context or args.os_cloud):
        args.parser.error("--config-file uses no --kubeconfig, --context or --os-cloud")
    # Imported only now, as each way has libraries that the other does without.
    if args.config_file or _finds_tacker_conf(args):
        from tacker_k8s_driver.cli.fleet import by_database

        return by_database.opened(args)
    from tacker_k8s_driver.cli.fleet import by_api

    return by_api.opened(args)
