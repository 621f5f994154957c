"""Chooses between Tacker's REST API and its database."""

import argparse
from contextlib import AbstractContextManager

from tacker_k8s_driver.cli.lookup.vnf import Lookup


def opened(args: argparse.Namespace) -> AbstractContextManager[Lookup]:
    if args.config_file and (args.kubeconfig or args.context or args.os_cloud):
        args.parser.error("--config-file uses no --kubeconfig, --context or --os-cloud")
    # Imported only now, as each way has libraries that the other does without.
    if args.config_file:
        from tacker_k8s_driver.cli.lookup import by_database

        return by_database.opened(args)
    from tacker_k8s_driver.cli.lookup import by_api

    return by_api.opened(args)
