"""The generated packages that the benchmark and the load tests use."""

from dataclasses import dataclass
from functools import cached_property

import yaml

from tacker_k8s_driver.package.reader import Reader
from tacker_k8s_driver.settings import Settings


def _named(api_version, kind, name, **fields):
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": name},
        **fields,
    }


def deployment(name):
    labels = {"app": name}
    pod = {"containers": [{"name": "main", "image": "busybox:1.36"}]}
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


@dataclass
class Package:
    name: str
    files: list[bytes]
    # The built-in driver needs a VDU for each workload.
    has_vdus: bool = False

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
