"""Image names, by the reference grammar of the distribution project."""

import re
from dataclasses import dataclass
from typing import Self

_LABEL = r"[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?"
_REGISTRY = rf"(?:{_LABEL}(?:\.{_LABEL})*|\[[a-fA-F0-9:]+\])(?::[0-9]+)?"
_COMPONENT = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_NAME = rf"(?:{_REGISTRY}/)?{_COMPONENT}(?:/{_COMPONENT})*"
# A registry, or a repository, or the start of one.
PREFIX = re.compile(rf"{_NAME}|{_REGISTRY}")
TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}")
_REFERENCE = re.compile(
    rf"({_NAME})(?::({TAG.pattern}))?(?:@({DIGEST.pattern}))?", re.ASCII
)
_DOCKER_HUB = "docker.io"

Components = tuple[str, ...]


def _is_registry(first: str) -> bool:
    return first == "localhost" or bool(re.search("[.:A-Z]", first))


def _with_registry(parts: list[str]) -> Components:
    if not _is_registry(parts[0]):
        return (_DOCKER_HUB, *parts)
    registry = parts[0].lower()
    return (_DOCKER_HUB if registry == "index.docker.io" else registry, *parts[1:])


def components(name: str) -> Components:
    """Spell a repository out, so that ``nginx`` is docker.io/library/nginx."""
    parts = name.split("/")
    registry, *path = _with_registry(parts) if len(parts) > 1 else (_DOCKER_HUB, name)
    if registry == _DOCKER_HUB and len(path) == 1:
        return (registry, "library", *path)
    return (registry, *path)


def matched_length(prefix: str, name: str) -> int:
    """Return how many of a repository's components a prefix covers, or else 0."""
    whole = components(name)
    if components(prefix) == whole:
        return len(whole)
    start = _with_registry(prefix.split("/"))
    return len(start) if whole[: len(start)] == start else 0


@dataclass(frozen=True)
class Image:
    name: str
    tag: str = ""
    digest: str = ""

    @classmethod
    def parse(cls, written: str) -> Self | None:
        match = _REFERENCE.fullmatch(written)
        return cls(*match.groups("")) if match else None

    def __str__(self) -> str:
        tag = f":{self.tag}" if self.tag else ""
        digest = f"@{self.digest}" if self.digest else ""
        return f"{self.name}{tag}{digest}"
