"""The generated packages that the benchmark and the load tests use."""

import re
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import yaml

from sandbox.processes import TOOLS
from tacker_k8s_driver.helm import archive
from tacker_k8s_driver.package import packer
from tacker_k8s_driver.package.reader import Reader
from tacker_k8s_driver.package.request import FILES, RELEASES
from tacker_k8s_driver.settings import Settings

SHARED = TOOLS.parent.parent / "shared"
FLAVOUR_FILE, TYPES_FILE = "Definitions/flavour.yaml", "Definitions/cnf_types.yaml"
_IMAGE, _NEXT_IMAGE = "busybox:1.36", "busybox:1.37"
_CHART = "Files/charts/bench.tgz"


def _named(api_version, kind, name, **fields):
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": name},
        **fields,
    }


def deployment(name):
    labels = {"app": name}
    pod = {"containers": [{"name": "main", "image": _IMAGE}]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"replicas": 1, "selector": {"matchLabels": labels}, "template": template}
    return _named("apps/v1", "Deployment", name, spec=spec)


def mixed(count):
    """Return five files, each of one kind and a fifth of the objects."""
    names = [f"nf-{number:03}" for number in range(count // 5)]
    return [
        [_named("v1", "ServiceAccount", name) for name in names],
        [_named("v1", "ConfigMap", name, data={"key": "value"}) for name in names],
        [
            _named("v1", "Secret", name, data={"key": "c2VjcmV0IHZhbHVl"})
            for name in names
        ],
        [
            _named(
                "v1",
                "Service",
                n,
                spec={"selector": {"app": n}, "ports": [{"port": 80}]},
            )
            for n in names
        ],
        [deployment(name) for name in names],
    ]


def one_to_a_file(count):
    """Return the same kinds as 5G cores ship them: each function's files together."""
    return [[obj] for objs in zip(*mixed(count), strict=True) for obj in objs]


class Vnfd(Enum):
    BARE = auto()
    # One for each workload, as the built-in driver needs.
    WITH_VDUS = auto()
    # The same, with the standard's whole type files, as vendors ship them.
    WITH_ETSI_TYPES = auto()


@dataclass
class Package:
    name: str
    files: list[bytes]
    vnfd: Vnfd = Vnfd.BARE
    is_chart: bool = False
    is_v2: bool = False
    # What is measured between instantiate and terminate.
    is_scaled: bool = False
    is_updated: bool = False
    # Objects that the cluster must have first.
    prerequisites: tuple[dict, ...] = ()

    @cached_property
    def objects(self):
        reader = Reader(Settings())
        for data in self.files:
            reader.read("", data)
        return [manifest.body for manifest in reader.contents.manifests]

    @property
    def workloads(self):
        return [
            o["metadata"]["name"] for o in self.objects if o["apiVersion"] == "apps/v1"
        ]

    @property
    def updated_workload(self):
        return self.workloads[len(self.workloads) // 2]

    @cached_property
    def next_version(self):
        """The same with one other image."""
        objects = list(yaml.safe_load_all(self.files[-1]))
        for obj in objects:
            if obj["metadata"]["name"] == self.updated_workload:
                obj["spec"]["template"]["spec"]["containers"][0]["image"] = _NEXT_IMAGE
        files = [*self.files[:-1], yaml.safe_dump_all(objects).encode()]
        return replace(self, name=f"{self.name}, next", files=files)

    def as_chart(self):
        files = {f"templates/{n:02}.yaml": data for n, data in enumerate(self.files)}
        files["Chart.yaml"] = b"{apiVersion: v2, name: bench, version: 1.0.0}"
        return archive.packed({f"bench/{path}": data for path, data in files.items()})

    def _for_tackers_helm_driver(self):
        """It knows a VDU's workload by the VDU's name and one more word."""
        objects = list(yaml.safe_load_all(self.files[-1]))
        for obj in objects:
            obj["metadata"]["name"] += "-chart"
        files = [*self.files[:-1], yaml.safe_dump_all(objects).encode()]
        counted = {self.workloads[0]: {"replica": "replicas"}}
        params = {"helm_chart_path": _CHART, "helm_value_names": counted}
        return {_CHART: replace(self, files=files).as_chart()}, params

    def as_csar(self):
        """Return the zip, and the parameters that name its contents."""
        artifacts = {
            f"{packer.FOLDER}/{n:02}.yaml": data for n, data in enumerate(self.files)
        }
        params = {FILES: list(artifacts)}
        if self.is_chart and self.is_v2:
            artifacts, params = self._for_tackers_helm_driver()
        elif self.is_chart:
            artifacts = {_CHART: self.as_chart()}
            release = {"helmreleasename": "bench", "helmchartfile_path": _CHART}
            params = {"use_helm": True, RELEASES: [release]}
        names = [] if self.vnfd is Vnfd.BARE else self.workloads
        vdus = [packer.Workload(name, 1) for name in names]
        files, _ = packer.package_files(self.name, artifacts, vdus)
        if self.is_v2:
            files = with_level_counts(files, names)
        if self.vnfd is Vnfd.WITH_ETSI_TYPES:
            files = _with_etsi_types(files)
        return packer.zipped(files), params


def with_level_counts(files, vdus, count=1):
    """Tacker's v2 drivers fail on a package whose instantiation level has no counts."""
    kind = "tosca.policies.nfv.VduInstantiationLevels"
    flavour, types = (
        yaml.safe_load(files[path]) for path in (FLAVOUR_FILE, TYPES_FILE)
    )
    types["policy_types"][kind] = {
        "derived_from": "tosca.policies.Root",
        "properties": {"levels": {"type": "map"}},
    }
    for vdu in vdus:
        counts = {"levels": {"as_written": {"number_of_instances": count}}}
        policy = {"type": kind, "properties": counts, "targets": [vdu]}
        flavour["topology_template"]["policies"].append({f"{vdu}_levels": policy})
    return with_definitions(files, flavour, types)


def with_definitions(files, flavour, types):
    return files | {
        path: yaml.safe_dump(document, sort_keys=False).encode()
        for path, document in ((FLAVOUR_FILE, flavour), (TYPES_FILE, types))
    }


def _with_etsi_types(files):
    types = {path.name: path.read_bytes() for path in SHARED.glob("etsi/*.yaml")}
    imports = "".join(f"- {name}\n" for name in sorted(types)).encode()
    return {
        path: re.sub(rb"- cnf_types\.yaml\n", imports, data)
        for path, data in files.items()
        if not path.endswith("cnf_types.yaml")
    } | {f"Definitions/{name}": data for name, data in types.items()}


def generated(name, files, **options):
    return Package(
        name, [yaml.safe_dump_all(file).encode() for file in files], **options
    )


def listed_in(folder):
    """Read a public manifest set, in the order that its SOURCE file gives."""
    order = (
        (folder / "SOURCE").read_text().partition("Order:\n")[2].partition("\n\n")[0]
    )
    return [folder / line.strip() for line in order.splitlines()]


def of_corpus(name):
    files = listed_in(SHARED / "corpus" / name)
    return Package(name, [file.read_bytes() for file in files])
