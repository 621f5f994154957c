"""Tells a script's own ``${NAME}`` from a variable that somebody forgot to give."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json, dig, each
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.rules.variables import Unfilled

# What a shell sets, what an image or the kubelet does, and the positional parameters.
_ALWAYS_SET = re.compile(
    r"HOME|HOSTNAME|IFS|LANG|LD_LIBRARY_PATH|LINENO|LOGNAME|OLDPWD|OPTARG|OPTIND|PATH"
    r"|PIPESTATUS|PPID|PWD|RANDOM|REPLY|SECONDS|SHELL|SHLVL|TERM|TMPDIR|E?UID|USER"
    r"|FUNCNAME|JAVA_HOME|JOB_COMPLETION_INDEX|BASHPID|(BASH|LC)_\w+"
    r"|KUBERNETES_(PORT\w*|SERVICE_(HOST|PORT\w*))|[0-9]+|[-_]"
)
_FIELDS_OF_SCRIPTS = {"args", "command", "data", "env", "stringData"}


def _mappings(value: Any) -> Iterator[Json]:
    """A custom kind may have its containers anywhere."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _mappings(item)


def _environment(manifests: Sequence[Manifest]) -> set[str]:
    """Return the names in the containers' environments."""
    data: dict[tuple[str, str], Json] = {}
    for manifest in manifests:
        for section in ("data", "stringData"):
            if isinstance(keys := manifest.body.get(section), dict):
                data.setdefault((manifest.ref.kind, manifest.ref.name), {}).update(keys)
    entries: list[tuple[str, Any]] = []
    for container in _mappings([manifest.body for manifest in manifests]):
        entries += [
            (str(e.get("name")), e.get("value")) for e in each(container, "env")
        ]
        for source in each(container, "envFrom"):
            prefix = source.get("prefix") or ""
            for kind, key in (("ConfigMap", "configMapRef"), ("Secret", "secretRef")):
                found = data.get((kind, str(dig(source, key, "name"))), {})
                entries += [(f"{prefix}{name}", value) for name, value in found.items()]
    # An entry that is made from its own name only passes a variable on.
    return {name for name, value in entries if f"${{{name}}}" not in str(value)}


def _is_assigned(name: str, script: str) -> bool:
    word = re.escape(name)
    forms = (
        rf"(?<![^\s;&|({{'\"]){word}=(?![^\s;]*\$\{{{word}\}})",
        rf"\b(for|select)\s+{word}\s+in\b",
        rf"(^|[;&|]|\bwhile\s|\bdo\s|IFS=\S*\s)\s*(read|getopts)\s([^\n;|&<]*\s)?{word}\b",
        rf"\$\{{{word}:?=",
    )
    return any(re.search(form, script, re.M) for form in forms)


def _may_be_script(left: Unfilled) -> bool:
    if left.text.strip() == f"${{{left.name}}}":
        return False
    in_script_field = _FIELDS_OF_SCRIPTS.intersection(left.path)
    return bool(in_script_field) or kinds.is_custom(left.manifest.ref)


def forgotten(
    unfilled: Sequence[Unfilled], manifests: Sequence[Manifest]
) -> list[Unfilled]:
    """Return those that nothing in a container would fill in."""
    environment = _environment(manifests) if unfilled else set()
    services = {m.ref.name for m in manifests if kinds.is_a(m.ref, kinds.SERVICE)}

    def is_of_service(name: str) -> bool:
        found = re.fullmatch(r"(\w+)_SERVICE_(HOST|PORT\w*)", name)
        return bool(found and found[1].lower().replace("_", "-") in services)

    def is_scripts_own(left: Unfilled) -> bool:
        return _may_be_script(left) and (
            left.name in environment
            or bool(_ALWAYS_SET.fullmatch(left.name))
            or is_of_service(left.name)
            or _is_assigned(left.name, left.text)
        )

    return [left for left in unfilled if not is_scripts_own(left)]
