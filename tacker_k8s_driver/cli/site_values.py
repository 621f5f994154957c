"""Turns --var, --values and their like into a merge patch over additionalParams."""

import argparse

from tacker_k8s_driver.cli import inputs
from tacker_k8s_driver.helm import values
from tacker_k8s_driver.model.fields import Json, dig, each
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package import customization, values_files
from tacker_k8s_driver.package.defaults import Defaults
from tacker_k8s_driver.package.request import RELEASES

_NAME = "helmreleasename"


def variables(args: argparse.Namespace) -> Json:
    return inputs.variables(args.var_file, args.var)


def stored_variables(params: Json) -> Json:
    found = dig(params, customization.KEY, "variables")
    return found if isinstance(found, dict) else {}


def _with_values(release: Json, tree: Json, settings: list[str]) -> Json:
    """A ``helmparameter`` outranks ``helmvalues``, so an outdated one must go."""
    old = release.get("helmparameter") or []
    kept = values.still_holding([old] if isinstance(old, str) else old, tree, settings)
    changed = release | ({"helmparameter": kept + settings} if old or settings else {})
    return dict(values_files.overlaid(changed, {"helmvalues": tree} if tree else {}))


def _releases(args: argparse.Namespace, params: Json, defaults: Defaults) -> list[Json]:
    """A list is replaced whole, so each release is given with all that it had."""
    names = [entry.get(_NAME) for entry in each(defaults.under(params), RELEASES)]
    if not names:
        raise DriverError("--values and --set need a chart; files take --var")
    own = {entry.get(_NAME): entry for entry in each(params, RELEASES)}
    tree = inputs.chart_values(args.values)
    return [_with_values(own.get(n, {_NAME: n}), tree, args.set) for n in names]


def patch(args: argparse.Namespace, params: Json, defaults: Defaults) -> Json:
    """``params`` are those that hold without the command's options."""
    stored, unset = stored_variables(params), getattr(args, "unset", [])
    if unknown := [name for name in unset if name not in stored]:
        known = ", ".join(stored) or "none"
        raise DriverError(f"the instance has no variable {unknown[0]}; it has: {known}")
    changes: Json = {}
    if given := dict.fromkeys(unset) | variables(args):
        changes[customization.KEY] = {"variables": given}
    if args.values or args.set:
        changes[RELEASES] = _releases(args, params, defaults)
    return changes
