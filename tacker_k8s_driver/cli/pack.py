"""tacker-k8s pack: manifests or charts in; a package and its request out."""

import argparse
import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tacker_k8s_driver.cli import argument_types, inputs, output, replica_values
from tacker_k8s_driver.cli.pack_inputs import PackInputs
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import Controller
from tacker_k8s_driver.model.problems import DriverError, Problem, raise_if_any
from tacker_k8s_driver.package import csar, defaults, packer, values_files
from tacker_k8s_driver.package.defaults import Defaults
from tacker_k8s_driver.package.edits import Edits
from tacker_k8s_driver.package.request import FILES, RELEASES, Declared
from tacker_k8s_driver.rules.variables import Substitution, Variable
from tacker_k8s_driver.settings import Settings
from tacker_k8s_driver.sources import exposure
from tacker_k8s_driver.sources.stage import Stage, manifests_of, problems_of


@dataclass(frozen=True)
class PackOptions:
    product: str = ""
    version: str = packer.VERSION
    declared: Mapping[str, Declared] = field(default_factory=dict)
    is_scalable: bool = False
    namespace: str | None = None


@dataclass(frozen=True)
class Packed:
    files: dict[str, bytes]
    vnfd_id: str
    request: Json
    objects: int
    aspects: list[str]


def _declared(args: argparse.Namespace) -> dict[str, Declared]:
    values, descriptions = dict(args.declared), dict(args.describe)
    return {
        name: Declared(values.get(name), descriptions.get(name, ""))
        for name in sorted(values | descriptions)
    }


def _params(found: PackInputs, files: Sequence[str]) -> Json:
    params: Json = {FILES: list(files)} if files else {}
    if found.charts:
        shared = {"helmvalues_files": found.values} if found.values else {}
        params["use_helm"] = True
        params[RELEASES] = [
            {"helmreleasename": name, "helmchartfile_path": path, **shared}
            for name, path in found.charts.items()
        ]
    return params


def as_given(found: PackInputs, options: PackOptions) -> inputs.PackageInput:
    """Return the package to be, with the user's names for its files of manifests."""
    files = {shown: found.artifacts[path] for shown, path in found.manifests.items()}
    own_defaults = Defaults(_params(found, list(files)), options.declared)
    files |= {
        path: found.artifacts[path] for path in (*found.charts.values(), *found.values)
    }
    files[defaults.PATH] = own_defaults.as_artifact()
    return inputs.PackageInput(csar.of_files(files), None, options.namespace)


def _used(names: Collection[str], written: Sequence[Manifest]) -> set[str]:
    substitution = Substitution(dict.fromkeys(names, Variable(inputs.STAND_IN)))
    for manifest in written:
        substitution.applied(manifest)
    return substitution.used


def used_variables(found: PackInputs, names: Collection[str]) -> list[str]:
    if not (names and found.manifests):
        return []
    artifacts = as_given(found, PackOptions()).artifacts
    return sorted(_used(names, artifacts.manifests(list(found.manifests)).manifests))


def _unused(declared: Collection[str], written: Sequence[Manifest]) -> list[Problem]:
    used = _used(declared, written)
    return [
        Problem(f"no file has ${{{name}}} in a value", subject=f"--var {name}")
        for name in declared
        if name not in used
    ]


def _workloads(
    given: inputs.PackageInput, stages: Sequence[Stage], written: Sequence[Manifest]
) -> tuple[list[packer.Workload], Json]:
    """Return the VDUs, and the parameters that tie those of charts to their values."""
    paths: dict[Ref, str] = {}
    for release in given.request.releases:
        paths |= replica_values.find(given, release)
    running = [
        (manifest, stage.release)
        for stage in stages
        for manifest in manifests_of([stage])
        if manifest.ref.group_kind in kinds.WORKLOADS
    ]
    uses = Counter(manifest.ref.name for manifest, _ in running)
    fixed_names = {manifest.ref.name for manifest in written}
    workloads, values, mapping = [], {}, {}
    for manifest, of_release in running:
        ref, view = manifest.ref, manifest.view
        varies = view.generate_name or not (of_release or ref.name in fixed_names)
        if uses[ref.name] > 1 or varies:
            reason = "gets no VDU, which needs a fixed name that no other workload has"
            output.warn(manifest.problem(reason))
            continue
        count = view.written_replicas if isinstance(view, Controller) else None
        scales = ref.group_kind in kinds.SCALABLE
        if scales and of_release and ref in paths:
            values[ref.name] = paths[ref]
            named = {"kind": ref.kind, "name": ref.name}
            mapping[ref.name] = named | {"helmreleasename": of_release.name}
        elif scales and of_release:
            scales = False
            reason = "gets no aspect, as no value was found that sets only its replicas"
            output.warn(manifest.problem(reason))
        replicas = 1 if count is None else count
        workloads.append(packer.Workload(ref.name, replicas if scales else None))
    scaling = {"helm_replica_values": values, "vdu_mapping": mapping}
    return workloads, scaling if values else {}


def _check_arguments(args: argparse.Namespace) -> None:
    raise_if_any(
        Problem("is a package already", str(path))
        for path in args.inputs
        if csar.is_package(path)
    )
    if args.output.suffix not in (".zip", ".csar"):
        raise DriverError(
            Problem("the output's name must end in .zip or .csar", str(args.output))
        )


def packed_already(package: object) -> DriverError:
    """For --scalable or --package-version with something that needs no packing."""
    reason = "is a package already, with its own version and aspects"
    return DriverError(Problem(reason, str(package)))


def packed(found: PackInputs, options: PackOptions) -> Packed:
    given = as_given(found, options)
    stages = given.offline_stages(inputs.with_stand_ins(given.request))
    # A chart may require values that only a site has.
    of_charts = problems_of(s for s in stages if s.release and s.warnings)
    for warning in (warning for stage in stages for warning in stage.warnings):
        output.warn(
            replace(warning, reason=f"not checked without a site: {warning.reason}")
        )
    raise_if_any(
        p for p in problems_of(stages) if options.is_scalable or p not in of_charts
    )
    names = given.request.files
    needs_files = names and (options.is_scalable or given.request.declared)
    written = given.artifacts.manifests(names).manifests if needs_files else []
    raise_if_any(_unused(given.request.declared, written))
    workloads, scaling = (
        _workloads(given, stages, written) if options.is_scalable else ([], {})
    )
    listed = list(found.manifests.values())
    own_defaults = Defaults(_params(found, listed) | scaling, given.request.declared)
    files, vnfd_id = packer.package_files(
        options.product, found.artifacts, workloads, own_defaults, options.version
    )
    params: Json = {FILES: listed} if listed else {}
    params |= {"namespace": options.namespace} if options.namespace else {}
    request = {"flavourId": packer.FLAVOUR, "additionalParams": params}
    aspects = [w.name for w in workloads if w.replicas is not None]
    return Packed(files, vnfd_id, request, len(manifests_of(stages)), aspects)


def _exposed(found: PackInputs, options: PackOptions) -> Iterator[Problem]:
    """Every member of a project can download its packages."""
    tree: Json = {}
    for path in found.values:
        layer = values_files.chart_values(path, found.artifacts[path], Settings())
        tree = values_files.overlaid(tree, layer)
    variables = {name: one.default for name, one in options.declared.items()}
    return exposure.problems(
        Edits(variables=variables, helmvalues_file=tree).as_params()
    )


def run(args: argparse.Namespace) -> bool:
    _check_arguments(args)
    found = PackInputs()
    found.add(args.inputs)
    found.add_values(args.packed_values)
    options = PackOptions(
        argument_types.text(args.name or args.output.stem),
        args.version or packer.VERSION,
        _declared(args),
        args.scalable,
        args.namespace,
    )
    made = packed(found, options)
    for problem in _exposed(found, options):
        output.warn(problem)
    request = args.output.with_name(inputs.request_beside(args.output).name)
    args.output.write_bytes(packer.zipped(made.files))
    request.write_text(json.dumps(made.request, indent=2) + "\n")
    print(f"package: {args.output}")
    print(f"objects: {made.objects}")
    print(f"request: {request}")
    print(f"vnfd id: {made.vnfd_id}")
    if found.charts:
        print(f"releases: {' '.join(found.charts)}")
    if made.aspects:
        print(f"aspects: {' '.join(made.aspects)}")
    return True
