"""tacker-k8s pack: plain manifests in; a package and its request out."""

import argparse
import json
import posixpath
import re
from collections import Counter
from pathlib import Path

from tacker_k8s_driver.cli import inputs, output
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import Controller
from tacker_k8s_driver.model.problems import DriverError, Problem, raise_if_any
from tacker_k8s_driver.package import csar, packer
from tacker_k8s_driver.package.request import FILES
from tacker_k8s_driver.sources.stage import manifests_of, problems_of


def _artifacts(given: inputs.Given, sources: list[Path]) -> dict[str, bytes]:
    placed: dict[str, bytes] = {}
    files = {posixpath.normpath(f): below for f, below in csar.manifest_files(sources)}
    for file, below in files.items():
        # Tacker reads TOSCA.meta as YAML, which other characters would break.
        name = re.sub(r"[^\w./-]", "_", below.as_posix(), flags=re.ASCII)
        name += "" if name.endswith(csar.MANIFEST_SUFFIXES) else ".yaml"
        path = f"{packer.FOLDER}/{name}"
        while path in placed:
            path = f"{packer.FOLDER}/{len(placed)}{path.removeprefix(packer.FOLDER)}"
        placed[path] = given.artifacts.read(file)
    return placed


def _workloads(manifests: list[Manifest]) -> list[packer.Workload]:
    running = [m for m in manifests if m.ref.group_kind in kinds.WORKLOADS]
    uses = Counter(manifest.ref.name for manifest in running)
    found = []
    for manifest in running:
        if uses[manifest.ref.name] > 1 or manifest.view.generate_name:
            reason = "gets no VDU, which needs a fixed name that no other workload has"
            output.remark(output.finding(manifest.problem(reason), "warning"))
            continue
        view = manifest.view
        written = view.written_replicas if isinstance(view, Controller) else None
        count = 1 if written is None else written
        scales = manifest.ref.group_kind in kinds.SCALABLE
        found.append(packer.Workload(manifest.ref.name, count if scales else None))
    return found


def run(args: argparse.Namespace) -> bool:
    given = inputs.load(args)
    if not given.package.is_plain:
        raise DriverError(Problem("is a package already", str(args.inputs[0])))
    if args.output.suffix not in (".zip", ".csar"):
        raise DriverError(
            Problem("the output's name must end in .zip or .csar", str(args.output))
        )
    stages = given.offline_stages()
    raise_if_any(problems_of(stages))
    manifests = manifests_of(stages)
    artifacts = _artifacts(given, args.inputs)
    workloads = _workloads(manifests) if args.scalable else []
    files, vnfd_id = packer.package_files(
        args.name or args.output.stem, artifacts, workloads
    )
    params = given.params | {FILES: list(artifacts)}
    request = args.output.with_name(inputs.request_beside(args.output).name)
    args.output.write_bytes(packer.zipped(files))
    body = {"flavourId": packer.FLAVOUR, "additionalParams": params}
    request.write_text(json.dumps(body, indent=2) + "\n")
    print(f"package: {args.output}")
    print(f"objects: {len(manifests)}")
    print(f"request: {request}")
    print(f"vnfd id: {vnfd_id}")
    if aspects := [
        workload.name for workload in workloads if workload.replicas is not None
    ]:
        print(f"aspects: {' '.join(aspects)}")
    return True
