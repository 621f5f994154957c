"""Writes a VNF package around Kubernetes files. The same input gives the same bytes."""

import hashlib
import io
import secrets
import uuid
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources

import yaml

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.package.defaults import PATH as DEFAULTS
from tacker_k8s_driver.package.defaults import Defaults
from tacker_k8s_driver.package.request import FILES

FLAVOUR = "simple"
VERSION = "1.0"
# Tacker takes YAML files that lie any higher for parts of the VNFD.
FOLDER = "Files/kubernetes"
META = "TOSCA-Metadata/TOSCA.meta"
_NODE_TYPE = "cnf.nodes.VNF"
_STEPS_ABOVE_THE_MANIFEST = 10
# The ids of one package's copies differ only in the last group of their UUIDs.
_SHARED_BY_COPIES = 24


@dataclass(frozen=True)
class Workload:
    name: str
    # None for a kind that does not scale.
    replicas: int | None


def _vdu(workload: Workload) -> Json:
    least, most = 1, 1
    if workload.replicas is not None:
        least = min(workload.replicas, 1)
        most = workload.replicas + _STEPS_ABOVE_THE_MANIFEST
    return {
        "type": "tosca.nodes.nfv.Vdu.Compute",
        "properties": {
            "name": workload.name,
            "description": f"The workload {workload.name}",
            "vdu_profile": {
                "min_number_of_instances": least,
                "max_number_of_instances": most,
            },
        },
    }


def _policies(workloads: Sequence[Workload]) -> list[Json]:
    """One replica to a step, starting at the level that gives the manifest's count."""

    def policy(name: str, kind: str, targets: list[str], **properties: object) -> Json:
        body = {"type": f"tosca.policies.nfv.{kind}", "properties": properties}
        return {name: body | ({"targets": targets} if targets else {})}

    aspects, start, policies = {}, {}, []
    for name, replicas in (
        (w.name, w.replicas) for w in workloads if w.replicas is not None
    ):
        initial = min(replicas, 1)
        start[name] = {"scale_level": replicas - initial}
        aspects[name] = {
            "name": name,
            "description": f"Replicas of {name}",
            "max_scale_level": replicas - initial + _STEPS_ABOVE_THE_MANIFEST,
            "step_deltas": ["one"],
        }
        first = {"number_of_instances": initial}
        step = {"one": {"number_of_instances": 1}}
        policies += [
            policy(f"{name}_initial", "VduInitialDelta", [name], initial_delta=first),
            policy(
                f"{name}_step",
                "VduScalingAspectDeltas",
                [name],
                aspect=name,
                deltas=step,
            ),
        ]
    levels = {"as_written": {"description": "As in the manifests", "scale_info": start}}
    return policies and [
        policy("aspects", "ScalingAspects", [], aspects=aspects),
        policy(
            "levels",
            "InstantiationLevels",
            [],
            levels=levels,
            default_level="as_written",
        ),
        *policies,
    ]


def _definitions(
    name: str, descriptor_id: str, workloads: Sequence[Workload], version: str
) -> dict[str, bytes]:
    identity: Json = {
        "descriptor_id": descriptor_id,
        "descriptor_version": "1.0",
        "provider": "tacker-k8s",
        "product_name": name,
        "software_version": version,
        "vnfm_info": ["Tacker"],
        "flavour_id": FLAVOUR,
        "flavour_description": "The manifests as they are",
    }
    link = {
        "capability": "tosca.capabilities.nfv.VirtualLinkable",
        "occurrences": [0, 1],
    }
    node_type: Json = {
        "derived_from": "tosca.nodes.nfv.VNF",
        "properties": {
            key: {
                "type": "list" if isinstance(value, list) else "string",
                "default": value,
            }
            for key, value in identity.items()
        },
        "requirements": [{"virtual_link_external": link}],
    }
    vnf = {"VNF": {"type": _NODE_TYPE, "properties": identity}}
    flavour: Json = {
        "inputs": {
            key: {"type": spec["type"]} for key, spec in node_type["properties"].items()
        },
        "substitution_mappings": {
            "node_type": _NODE_TYPE,
            "properties": {"flavour_id": FLAVOUR},
            "requirements": {"virtual_link_external": []},
        },
        "node_templates": vnf
        | {workload.name: _vdu(workload) for workload in workloads},
    }
    if policies := _policies(workloads):
        flavour["policies"] = policies
    types = ["cnf_types.yaml", "vnf_type.yaml"]
    documents: dict[str, Json] = {
        "vnf_type.yaml": {"imports": types[:1], "node_types": {_NODE_TYPE: node_type}},
        "flavour.yaml": {"imports": types, "topology_template": flavour},
        "vnfd.yaml": {
            "imports": [*types, "flavour.yaml"],
            "topology_template": {"node_templates": vnf},
        },
    }
    header = {"tosca_definitions_version": "tosca_simple_yaml_1_2", "description": name}
    files = {
        path: yaml.safe_dump(header | body, sort_keys=False).encode()
        for path, body in documents.items()
    }
    files[types[0]] = resources.files(__package__).joinpath(types[0]).read_bytes()
    return {f"Definitions/{path}": data for path, data in files.items()}


def tosca_meta(artifacts: Mapping[str, bytes]) -> bytes:
    blocks = [
        "TOSCA-Meta-File-Version: 1.0\nCSAR-Version: 1.1\nCreated-by: tacker-k8s\n"
        "Entry-Definitions: Definitions/vnfd.yaml\n"
    ]
    media = {"json": "application/json", "tgz": "application/gzip"}
    blocks += [
        f"Name: {path}\n"
        f"Content-Type: {media.get(path.rpartition('.')[2], 'application/yaml')}\n"
        f"Algorithm: SHA-256\nHash: {hashlib.sha256(data).hexdigest()}\n"
        for path, data in artifacts.items()
    ]
    return "\n".join(blocks).encode()


def package_files(
    name: str,
    artifacts: Mapping[str, bytes],
    workloads: Sequence[Workload] = (),
    defaults: Defaults | None = None,
    version: str = VERSION,
) -> tuple[dict[str, bytes], str]:
    """Return every file of the package, and the VNFD id that they decide."""
    listed = {**artifacts, DEFAULTS: defaults.as_artifact()} if defaults else artifacts
    # Tacker onboards an id once, so the id follows from the contents. Defaults that
    # only list the files do not change it, and neither does the default version.
    lists_only_files = defaults == Defaults({FILES: list(artifacts)})
    deciding = tosca_meta(artifacts if lists_only_files else listed).decode()
    if version != VERSION:
        deciding += f"\n{version}"
    descriptor_id = str(
        uuid.uuid5(uuid.NAMESPACE_OID, f"{name}\n{workloads}\n{deciding}")
    )
    return {
        META: tosca_meta(listed),
        **_definitions(name, descriptor_id, workloads, version),
        **listed,
    }, descriptor_id


def id_for_copy(vnfd_id: str) -> str:
    """Tacker never takes an id again, even from another project or after a deletion."""
    return vnfd_id[:_SHARED_BY_COPIES] + secrets.token_hex(6)


def is_copy(vnfd_id: str, other: str) -> bool:
    return vnfd_id[:_SHARED_BY_COPIES] == other[:_SHARED_BY_COPIES]


def with_id(files: Mapping[str, bytes], old: str, new: str) -> dict[str, bytes]:
    return {
        path: data.replace(old.encode(), new.encode())
        if path.startswith("Definitions/")
        else data
        for path, data in files.items()
    }


def zipped(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, data in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr, entry.create_system = 0o100644 << 16, 3
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
