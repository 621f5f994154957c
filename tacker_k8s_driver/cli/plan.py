"""tacker-k8s plan: the change set of an instantiate, step by step. Writes nothing."""

import argparse
from dataclasses import replace

from tacker_k8s_driver.cli import hints, inputs, local_package, output
from tacker_k8s_driver.model.problems import raise_if_any
from tacker_k8s_driver.package import yaml_writer
from tacker_k8s_driver.rules import ownership
from tacker_k8s_driver.rules.changes import Action, Change, ChangeSet, Observed, Policy
from tacker_k8s_driver.rules.differ import Differ
from tacker_k8s_driver.rules.ownership import Role
from tacker_k8s_driver.rules.redaction import MASK
from tacker_k8s_driver.sources.stage import Stage, problems_of


def _against_cluster(
    args: argparse.Namespace, given: inputs.PackageInput
) -> tuple[list[Stage], ChangeSet]:
    # Imported only now, so that --offline does not load the Kubernetes client.
    from tacker_k8s_driver.cli.clusters import KubeconfigTarget
    from tacker_k8s_driver.engine.planning import Planning
    from tacker_k8s_driver.operations import instantiate

    target = KubeconfigTarget(args, given, inputs.NO_INSTANCE_YET)
    target.check_reachable()
    with target.operation("ready_timeout") as op:
        wanted = instantiate.wanted(op, target.cnf)
        stages, change_set = list(wanted.stages), Planning(op, wanted).plan().change_set
        if (
            args.output != "yaml"
            or change_set.problems
            or not given.request.reads_secrets
        ):
            return stages, change_set
        # A template may encode or cut a value, so only a rendering without it is safe.
        output.remark(f"What comes from a Secret is shown as {MASK}, or as 0.")
        masked = target.cnf.to_install(replace(op.context, masks_secrets=True))
        return masked, _offline_change_set(masked)


def _offline_change_set(stages: list[Stage]) -> ChangeSet:
    """Return the change set for an empty cluster that refuses nothing."""
    differ = Differ(inputs.NO_INSTANCE_YET, {}, Observed(), Policy(is_fresh=True))
    desired = [one for stage in stages for step in stage.steps() for one in step]
    change_set = differ.change_set(desired)
    change_set.refusals += problems_of(stages)
    return change_set


def _hook_of(change: Change) -> str | None:
    if not change.desired or change.desired.role is not Role.HOOK:
        return None
    return str(change.desired.manifest.view.annotations[ownership.HELM_HOOK])


def run(args: argparse.Namespace) -> bool:
    given = local_package.load(args).with_required_variables()
    if args.offline:
        stages = given.offline_stages()
        change_set = _offline_change_set(stages)
    else:
        stages, change_set = _against_cluster(args, given)
    problems = list(dict.fromkeys(change_set.problems))
    steps = [step for stage in stages for step in stage.steps()]
    changes = iter(change_set.changes_for(one for step in steps for one in step))
    numbered = [
        (n, next(changes)) for n, step in enumerate(steps, start=1) for _ in step
    ]
    for warning in (p for stage in stages for p in stage.warnings if p not in problems):
        output.warn(warning)
    if args.output == "json":
        objects = [
            {"step": number, "action": c.action, **output.ref_as_json(c.ref)}
            | {"source": c.source, "hook": _hook_of(c)}
            for number, c in numbered
        ]
        findings = list(map(output.finding_as_json, problems))
        output.print_json({"objects": objects, "problems": findings})
    elif args.output == "yaml":
        raise_if_any(problems)  # a part of a package must not be piped onwards
        bodies = (one.manifest.body for step in steps for one in step)
        print(yaml_writer.dump_all(bodies), end="")
    else:
        output.print_table(
            ("STEP", "ACTION", "KIND", "NAMESPACE", "NAME", "SOURCE"),
            [
                (
                    str(number),
                    "hook" if _hook_of(c) and c.action is Action.CREATE else c.action,
                    c.ref.kind,
                    c.ref.namespace or "-",
                    c.ref.name,
                    c.source,
                )
                for number, c in numbered
            ],
        )
        for problem in problems:
            print(output.finding(problem))
    hints.tell(map(str, problems))
    return not problems
