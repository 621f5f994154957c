"""Shorthands for putting text through the reader."""

from tacker_k8s_driver.package.reader import Reader
from tacker_k8s_driver.settings import Settings

HEAD = "apiVersion: example.org/v1\nkind: Thing\nmetadata: {name: a}\n"


def read(data, file="a.yaml", **limits):
    reader = Reader(Settings(**limits))
    reader.read(file, data.encode() if isinstance(data, str) else data)
    return reader.contents


def problems(data, **options):
    return [str(problem) for problem in read(data, **options).problems]


def fields(text):
    """Return what is read beside the three keys that every object has."""
    contents = read(HEAD + text)
    assert contents.problems == []
    [manifest] = contents.manifests
    return {
        k: v
        for k, v in manifest.body.items()
        if k not in ("apiVersion", "kind", "metadata")
    }
