"""tacker-k8s plan: what would be created, where and in what order. Writes nothing."""

import argparse

from tacker_k8s_driver.cli import inputs, output
from tacker_k8s_driver.model.keys import Key
from tacker_k8s_driver.model.problems import DriverError, raise_if_any
from tacker_k8s_driver.package import yaml_writer
from tacker_k8s_driver.rules.plan import Plan


def _against_cluster(
    args: argparse.Namespace, given: inputs.Given
) -> tuple[Plan, set[Key]]:
    # Imported only now, so that --offline does not load the Kubernetes client.
    from tacker_k8s_driver.cli.clusters import Target
    from tacker_k8s_driver.lifecycle import planning
    from tacker_k8s_driver.lifecycle.preflight import Preflight

    target = Target(args, given, inputs.NO_INSTANCE_YET)
    target.check_reachable()
    with target.operation("ready_timeout") as op:
        plan = planning.plan_for(op, target.cnf.package)
        preflight = Preflight(op, plan).run()
    plan.problems += preflight.problems
    return plan, set(preflight.standing)


def run(args: argparse.Namespace) -> bool:
    given = inputs.load(args)
    if given.request.releases:
        raise DriverError(
            "plan shows manifests; for a chart use `helm template`, or try"
        )
    standing: set[Key] = set()
    if args.offline:
        plan = given.offline_plan(given.request.files)
    else:
        plan, standing = _against_cluster(args, given)
    steps = [
        (step, manifest, "share" if manifest.ref.key in standing else "create")
        for step, wave in enumerate(plan.waves, start=1)
        for manifest in wave
    ]
    if args.output == "json":
        objects = [
            {
                "step": step,
                "action": action,
                **output.ref_as_json(m.ref),
                "source": m.source,
            }
            for step, m, action in steps
        ]
        problems = [output.finding_as_json(problem) for problem in plan.problems]
        output.print_json({"objects": objects, "problems": problems})
        return not problems
    if args.output == "yaml":
        raise_if_any(plan.problems)  # a part of a package must not be piped onwards
        print(
            yaml_writer.dump_all(manifest.body for manifest in plan.manifests), end=""
        )
        return True
    output.print_table(
        ("STEP", "ACTION", "KIND", "NAMESPACE", "NAME", "SOURCE"),
        [
            (
                str(step),
                action,
                m.ref.kind,
                m.ref.namespace or "-",
                m.ref.name,
                m.source,
            )
            for step, m, action in steps
        ],
    )
    for problem in plan.problems:
        print(output.finding(problem))
    return not plan.problems
