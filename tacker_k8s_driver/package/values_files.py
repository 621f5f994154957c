"""Reads files of chart values or of variables, and lays one tree over another."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package import json_reader, reader, scalars, yaml_reader
from tacker_k8s_driver.package.documents import Document, Limits, SyntaxProblem
from tacker_k8s_driver.package.yaml_reader import Resolve
from tacker_k8s_driver.settings import Settings

# Longer than a file mode such as 0644, which is meant as octal.
_LEADING_ZERO = re.compile("0[0-9]{5,}")


def overlaid(base: Any, top: Any) -> Any:
    """Merge mappings as Helm does its values files: a null stays, a list replaces."""
    if not (isinstance(base, dict) and isinstance(top, dict)):
        return top
    return base | {key: overlaid(base.get(key), value) for key, value in top.items()}


def keeping_digits(text: str) -> scalars.Scalar:
    """YAML would turn the IMSI 001010000000001 into another number, as octal."""
    value = scalars.resolve(text)
    is_too_long = text.isdecimal() and (len(text) > 19 or int(text) >= 2**63)
    return text if is_too_long or _LEADING_ZERO.fullmatch(text) else value


def _as_written(text: str) -> scalars.Scalar:
    """A number or a boolean only if it would be written back just so."""
    value = scalars.resolve(text)
    if isinstance(value, bool):
        return value if text in ("true", "false") else text
    is_exact = value is not None and str(value) == text and text not in ("inf", "nan")
    is_whole_float = isinstance(value, float) and value.is_integer()
    return value if is_exact and not is_whole_float else text


def _documents(text: str, settings: Settings, resolve: Resolve) -> Iterator[Document]:
    allowance = Limits(settings)
    # Not all JSON is YAML: an escaped emoji or slash is not.
    with contextlib.suppress(SyntaxProblem):
        yield Document(json_reader.load(text, allowance), 1)
        return
    for piece in yaml_reader.split(text, allowance):
        if isinstance(piece, SyntaxProblem):
            raise piece
        yield from yaml_reader.parse(*piece, allowance, resolve)


def _read(name: str, data: bytes, settings: Settings, resolve: Resolve) -> Json:
    tree: Json = {}
    try:
        for document in _documents(reader.decode(data), settings, resolve):
            if not isinstance(document.value, dict | None):
                raise SyntaxProblem("expected a mapping of values", document.line)
            tree = overlaid(tree, document.value or {})
    except SyntaxProblem as error:
        raise DriverError(Problem(error.reason, f"{name}:{error.line}")) from None
    return tree


def chart_values(name: str, data: bytes, settings: Settings) -> Json:
    return _read(name, data, settings, keeping_digits)


def variables(name: str, data: bytes, settings: Settings) -> Json:
    return _read(name, data, settings, _as_written)


def structure(text: str) -> Any:
    """Return what a text says as YAML or JSON, with its scalars as text; else None."""
    try:
        return [document.value for document in _documents(text, Settings(), str)]
    except (SyntaxProblem, DriverError):
        return None
