"""tacker-k8s fleet schema: the file's JSON Schema, for editors."""

import argparse

from tacker_k8s_driver.fleet import schema


def run(_args: argparse.Namespace) -> bool:
    print(schema.TEXT, end="")
    return True
