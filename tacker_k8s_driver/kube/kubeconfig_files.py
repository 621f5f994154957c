"""Finds and merges kubeconfig files, and picks a context from them, as kubectl does.

The Python client's own merge lets the last ``current-context`` win, not the first.
"""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tacker_k8s_driver.model.fields import Json, dig
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package import reader, yaml_reader
from tacker_k8s_driver.package.documents import Limits, SyntaxProblem
from tacker_k8s_driver.settings import Settings

_PATHS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
# The fields that are used, by the types that kubectl demands of them.
_FIELD_TYPES: dict[str, Any] = {
    **dict.fromkeys(_PATHS, str),
    **dict.fromkeys(("cluster", "user", "namespace"), str),
    **dict.fromkeys(("server", "proxy-url", "tls-server-name"), str),
    **dict.fromkeys(("token", "username", "password", "as", "as-uid"), str),
    "certificate-authority-data": str,
    "client-certificate-data": str,
    "client-key-data": str,
    "insecure-skip-tls-verify": bool,
    "as-groups": [str],
    "as-user-extra": {str: [str]},
    "exec": dict,
    "auth-provider": dict,
}


@dataclass(frozen=True, repr=False)
class Context:
    """A context with its cluster and user. Paths are absolute; no field is empty."""

    name: str
    cluster: Json
    user: Json
    namespace: str | None


@dataclass(repr=False)
class _Merged:
    current_context: str = ""
    # By sort (cluster, user or context) and name.
    entries: dict[tuple[str, str], Json] = field(default_factory=dict)

    def add(self, file: Path) -> None:
        """The first file to give a name, or a current context, wins."""
        document = _read(file)
        self.current_context = self.current_context or (
            document.get("current-context") or ""
        )
        for sort in ("cluster", "user", "context"):
            for name, entry in _named_entries(document, sort, file).items():
                self.entries.setdefault((sort, name), entry)

    def find(self, sort: str, name: str) -> Json:
        if (sort, name) not in self.entries:
            raise DriverError(f"the kubeconfig has no {sort} named {name!r}")
        return self.entries[sort, name]


def _has_type(value: Any, wanted: Any) -> bool:
    if value is None:
        return True
    if isinstance(wanted, list):
        return isinstance(value, list) and all(isinstance(v, *wanted) for v in value)
    if isinstance(wanted, dict):
        return isinstance(value, dict) and all(
            _has_type(item, wanted[str]) for item in value.values()
        )
    return isinstance(value, wanted)


def _read(file: Path) -> Json:
    try:
        text = reader.decode(file.read_bytes())
    except OSError as error:
        reason = f"cannot read the kubeconfig: {error.strerror}"
        raise DriverError(Problem(reason, str(file))) from None
    except SyntaxProblem as error:
        raise DriverError(Problem(error.reason, f"{file}:{error.line}")) from None
    try:
        documents = yaml_reader.parse(text, 1, Limits(Settings()))
    except SyntaxProblem as error:
        # The parser's own reason may quote the file, credentials and all.
        place = f"{file}:{error.line}"
        raise DriverError(Problem("not a kubeconfig: invalid YAML", place)) from None
    document = documents[0].value if documents else None
    if document is None:
        return {}
    if (
        not isinstance(document, dict)
        or (document.get("kind") or "Config") != "Config"
        or (document.get("apiVersion") or "v1") != "v1"
        or not _has_type(document.get("current-context"), str)
    ):
        raise DriverError(Problem("not a kubeconfig", str(file)))
    return document


def _named_entries(document: Json, sort: str, file: Path) -> dict[str, Json]:
    def invalid(reason: str) -> DriverError:
        return DriverError(Problem(f"not a kubeconfig: {reason}", str(file)))

    listed = document.get(f"{sort}s")
    if not _has_type(listed, [dict]):
        raise invalid(f"{sort}s must be a list of mappings")
    entries = {}
    for item in listed or ():
        if not _has_type(item.get("name"), str) or not _has_type(item.get(sort), dict):
            raise invalid(f"each of {sort}s needs a name in text, and a {sort}")
        name, entry = item.get("name") or "", item.get(sort) or {}
        if name in entries:
            raise invalid(f"two {sort}s are named {name!r}")
        for key, value in entry.items():
            if not _has_type(value, _FIELD_TYPES.get(key, object)):
                raise invalid(f"{key} of the {sort} {name!r} has the wrong type")
        given = {key: value for key, value in entry.items() if value}
        entries[name] = _with_absolute_paths(given, file.absolute().parent)
    return entries


def _with_absolute_paths(entry: Json, folder: Path) -> Json:
    """A path starts at the folder of the file that has it."""

    def absolute(path: str) -> str:
        return os.path.normpath(folder / path)

    resolved = {key: absolute(entry[key]) for key in _PATHS if key in entry}
    command = dig(entry, "exec", "command")
    if isinstance(command, str) and os.sep in command:  # or else PATH has it
        return (
            entry | resolved | {"exec": entry["exec"] | {"command": absolute(command)}}
        )
    return entry | resolved


def _files(path: str | None) -> list[Path]:
    if path:
        return [Path(os.path.expanduser(path))]
    listed = os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
    found = [Path(name) for name in listed.split(os.pathsep) if os.path.exists(name)]
    if not found:
        raise DriverError(f"there is no kubeconfig at {listed}")
    return found


def _merged(path: str | None) -> _Merged:
    merged = _Merged()
    for file in _files(path):
        merged.add(file)
    return merged


def choose(path: str | None, context: str | None) -> Context:
    """The arguments are kubectl's ``--kubeconfig`` and ``--context``."""
    merged = _merged(path)
    if not (name := context or merged.current_context):
        raise DriverError("the kubeconfig has no current-context; give --context")
    chosen = merged.find("context", name)
    return Context(
        name,
        merged.find("cluster", chosen.get("cluster", "")),
        merged.find("user", chosen["user"]) if "user" in chosen else {},
        chosen.get("namespace"),
    )


def is_same_server(one: str, other: str) -> bool:
    def normal(url: str) -> str:
        return re.sub(r":443(?=/|$)", "", url.lower()).rstrip("/")

    return normal(one) == normal(other)


def context_for(path: str | None, server: str) -> str | None:
    """Return a context whose cluster has that URL, the current one if it does."""
    merged = _merged(path)
    contexts = [name for sort, name in merged.entries if sort == "context"]
    for name in sorted(contexts, key=lambda name: name != merged.current_context):
        cluster = merged.entries["context", name].get("cluster", "")
        its_server = merged.entries.get(("cluster", cluster), {}).get("server", "")
        if server and is_same_server(its_server, server):
            return name
    return None
