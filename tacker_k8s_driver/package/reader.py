"""Turns the bytes of files into manifests, and collects what is wrong with them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from tacker_k8s_driver.model.fields import Json, dig
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package import json_reader, yaml_reader
from tacker_k8s_driver.package.documents import (
    Document,
    LimitPassed,
    Limits,
    SyntaxProblem,
)
from tacker_k8s_driver.settings import Settings

_SERVER_SET = ("uid", "resourceVersion", "managedFields", "creationTimestamp")
_DROPPED_FROM_EXPORTS = dict.fromkeys((*_SERVER_SET, "ownerReferences"))
_API_VERSION = re.compile(r"([a-z0-9][-a-z0-9.]*/)?[a-z0-9][-a-z0-9]*")
_HELM_TEMPLATE = re.compile(
    r"\{\{[^{}\n]{0,200}?(\.(Values|Release|Chart|Capabilities)\b"
    r"|\b(include|template|define|toYaml) )"
)
_IS_HELM = (
    "this is an unrendered Helm template; render it with `helm template`, or "
    "install its chart with use_helm"
)
_IS_KUSTOMIZATION = "this is a kustomization; render it with `kubectl kustomize`"


@dataclass
class Contents:
    manifests: list[Manifest] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def decode(data: bytes) -> str:
    """kubectl and Helm read UTF-16 too, so onboarded packages may hold it."""
    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        reason = "the file is neither UTF-8 nor UTF-16 with a byte order mark"
        raise SyntaxProblem(reason, line) from None


class Reader:
    """Reads a request's files in turn. Passing a limit raises; the rest is kept."""

    def __init__(self, settings: Settings) -> None:
        self._allowance = Limits(settings)
        self.contents = Contents()

    def read(self, file: str, data: bytes) -> None:
        try:
            for document in self._documents(data):
                if isinstance(document, SyntaxProblem):
                    self._refuse(file, document.line, document.reason)
                elif document.value is not None:
                    self._take(file, document)
        except LimitPassed as error:
            raise DriverError(Problem(error.reason, f"{file}:{error.line}")) from None
        except SyntaxProblem as error:
            self._refuse(file, error.line, error.reason)

    def _refuse(self, file: str, line: int, reason: str, subject: str = "") -> None:
        self.contents.problems.append(Problem(reason, f"{file}:{line}", subject))

    def _documents(self, data: bytes) -> Iterator[Document | SyntaxProblem]:
        text = decode(data)
        json_problem = None
        if re.match(r"\s*\{(?!\{)", text):
            try:
                yield from json_reader.parse(text, self._allowance)
                return
            except LimitPassed:
                raise
            except SyntaxProblem as problem:  # it may be YAML in flow style
                json_problem = problem if re.match(r'\s*\{\s*"', text) else None
        # Cutting it all first refuses too many documents before any is parsed.
        for piece in list(yaml_reader.split(text, self._allowance)):
            if isinstance(piece, SyntaxProblem):
                yield piece
                continue
            try:
                yield from yaml_reader.parse(*piece, self._allowance)
            except LimitPassed:
                raise
            except SyntaxProblem as problem:
                if _HELM_TEMPLATE.search(piece[0]):
                    raise SyntaxProblem(_IS_HELM, problem.line) from None
                yield json_problem if json_problem and piece[1] == 1 else problem

    def _take(self, file: str, document: Document) -> None:
        value, line = document.value, document.line
        if not _is_list(value):
            self._allowance.check_objects(1, line)
            self._allowance.objects -= 1
            if reason := what_is_wrong(file, value):
                self._refuse(file, line, reason)
            else:
                self.contents.manifests.append(_manifest(value, file, line))
            return
        items = value["items"] or []
        lines = document.item_lines
        # The items of a typed list, such as RoleList, need not name their kind.
        implied = {"apiVersion": value.get("apiVersion"), "kind": value["kind"][:-4]}
        for index, item in enumerate(items):
            if isinstance(item, dict) and not item.keys() & implied.keys():
                item = implied | item
            at = lines[index] if len(lines) == len(items) else line
            self._take(file, Document(item, at))


def _is_list(value: Any) -> bool:
    kind = dig(value, "kind")
    if not isinstance(kind, str) or not kind.endswith("List"):
        return False
    return "items" in value and isinstance(value["items"], list | None)


def what_is_wrong(file: str, value: Any) -> str | None:
    if not isinstance(value, dict):
        shape = "a list" if isinstance(value, list) else "a single value"
        return f"expected a Kubernetes object, but found {shape}"
    api_version = value.get("apiVersion")
    named_so = PurePosixPath(file).stem.lower() == "kustomization" and not api_version
    if named_so or str(api_version).startswith("kustomize.config.k8s.io/"):
        return _IS_KUSTOMIZATION
    for key in ("apiVersion", "kind"):
        if not value.get(key) or not isinstance(value[key], str):
            return f"{key} is missing or is not text, so this is no Kubernetes object"
    if not _API_VERSION.fullmatch(value["apiVersion"]):
        return f"apiVersion {api_version!r} is not of the form v1 or group/v1"
    return _wrong_in_metadata(value.get("metadata"))


def _wrong_in_metadata(metadata: Any) -> str | None:
    if not isinstance(metadata, dict | None):
        return "metadata must be a mapping"
    for key in ("name", "generateName", "namespace"):
        text = dig(metadata, key)
        if not isinstance(text, str | None):
            return f"metadata.{key} must be text; quote it"
        if text and _HELM_TEMPLATE.search(text):
            return _IS_HELM
        if text and (re.search("[/%]", text) or text in (".", "..")):
            return f"metadata.{key} {text!r} may not be . or .., or contain / or %"
        if text and not text.isprintable():
            return f"metadata.{key} contains an unprintable character"
    for key in ("labels", "annotations"):
        if not isinstance(dig(metadata, key), dict | None):
            return f"metadata.{key} must be a mapping"
    return None


def _manifest(body: Json, file: str, line: int) -> Manifest:
    if not (dig(body, "metadata", "uid") or dig(body, "metadata", "resourceVersion")):
        return Manifest(body, file, line)
    without_status = {key: value for key, value in body.items() if key != "status"}
    export = Manifest(without_status, file, line)
    return export.with_fields("metadata", **_DROPPED_FROM_EXPORTS)
