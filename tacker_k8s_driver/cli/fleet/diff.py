"""tacker-k8s fleet diff: what ``apply`` would do. Writes nothing."""

import argparse

from tacker_k8s_driver.cli import adoption, diff, output, proposal
from tacker_k8s_driver.cli.fleet import listing, steps, survey
from tacker_k8s_driver.cli.fleet.steps import Action, Step
from tacker_k8s_driver.cli.fleet.survey import Survey
from tacker_k8s_driver.cli.lookup.by_api import ApiVnf
from tacker_k8s_driver.cli.proposal import Proposal
from tacker_k8s_driver.client import instances
from tacker_k8s_driver.fleet.rollout import at_once
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.operations.preview import Preview


def _preview(found: Survey, step: Step) -> Preview | None:
    assert step.target
    if step.action is Action.CREATE:
        vim = step.target.vim or instances.default_vim([*found.lookup.vims.values()])
        access = adoption.access_to(found.lookup.args, vim)
        return adoption.preview_of(access, step.target.given)[0]
    assert step.instance
    vnf = ApiVnf(found.lookup, step.instance, step.unfinished)
    vnf.access()  # without a kubeconfig, no package is worth fetching
    body, definition = steps.update_of(found.lookup, step), vnf.definition
    if "vnfdId" in body:
        package = step.target.package
        definition = proposal.with_local_package(definition, package, vnf.flavour_id)
    return diff.preview_of(vnf, Proposal(body, definition))


def _changes_objects(step: Step) -> bool:
    return step.adopts if step.action is Action.CREATE else step.action is Action.UPDATE


def _previews(found: Survey) -> dict[str, Preview]:
    """Return them for the updates whose clusters can be read."""
    previews, not_compared = {}, dict[str, list[str]]()

    def look(step: Step) -> None:
        try:
            if preview := _preview(found, step):
                previews[step.name] = preview
        except DriverError as error:
            not_compared.setdefault(str(error.problems[0]), []).append(step.name)

    updates = [step for _, step in found.steps if _changes_objects(step)]
    at_once(look, updates, found.file.strategy.parallel)
    for reason, names in not_compared.items():
        who = names[0] if len(names) == 1 else f"{len(names)} instances"
        output.remark(f"Not compared with the cluster ({who}): {reason}")
    return previews


def run(args: argparse.Namespace) -> bool:
    with survey.opened(args) as found:
        previews = {} if args.summary else _previews(found)
    due = listing.due(found)
    if args.output:
        in_cluster = {name: diff.as_json(one) for name, one in previews.items()}
        listed = [
            listing.as_json(w, s) | {"diff": in_cluster.get(s.name)} for w, s in due
        ]
        output.print_json({"fleet": found.file.name, "instances": listed})
        return not due
    for name in (step.name for _, step in due if step.name in previews):
        print(output.printable(f"# {name}"))
        diff.print_text(previews[name])
        print()
    for line in listing.lines(found, prunes=False):
        print(line)
    return not due
