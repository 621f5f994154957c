"""Writes YAML that kubectl reads back unchanged."""

from collections.abc import Iterable
from typing import Any

import yaml

from tacker_k8s_driver.package import scalars


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    # PyYAML quotes what it would misread itself, but not y, 1e3 or 0o17.
    style = "|" if "\n" in text else None if scalars.resolve(text) is text else '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _text)


def dump_all(documents: Iterable[Any], *, sort_keys: bool = False) -> str:
    return yaml.dump_all(
        documents, Dumper=_Dumper, sort_keys=sort_keys, allow_unicode=True
    )
