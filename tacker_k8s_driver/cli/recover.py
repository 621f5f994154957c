"""tacker-k8s recover: says what it would mend, and with --yes mends it."""

import argparse
from typing import Any

from tacker_k8s_driver.cli import output
from tacker_k8s_driver.host import standalone
from tacker_k8s_driver.operations import terminate


def _clean_up(entry: Any) -> None:
    standalone.find_credentials(entry)
    with entry.instance.operation("delete_timeout") as op:
        terminate.run(op, terminate.ROLLBACK, entry.instance.cnf).check()


def run(args: argparse.Namespace) -> bool:
    with standalone.opened(args.config_file) as catalog:
        # It imports Tacker, which has only now been set up.
        from tacker_k8s_driver.host import recovery

        with recovery.locked(instance_id := catalog.entry(args.instance).instance.id):
            entry = catalog.entry(instance_id)  # as it is under the lock
            instance, steps = entry.instance, recovery.steps(entry.instance)
            # Tacker terminates no instance whose instantiate was marked failed.
            if not (entry.is_instantiated or entry.operation) and instance.inventory:
                names = "".join(f"\n  {record.ref}" for record in instance.inventory)
                what = (
                    "delete what a failed instantiate left, where it is the instance's"
                )
                steps.append(recovery.Step(f"{what}:{names}", lambda: _clean_up(entry)))
            for step in steps:
                if args.yes:
                    step.take()
                if not args.output:
                    print(f"{'Done' if args.yes else 'Would'}: {step.description}")
    if args.output:
        output.print_json([{"step": s.description, "done": args.yes} for s in steps])
    elif not steps:
        print("Nothing to recover.")
    elif not args.yes:
        output.remark("Nothing was changed. Add --yes to do it.")
    return args.yes or not steps
