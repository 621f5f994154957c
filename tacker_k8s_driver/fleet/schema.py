"""Holds a fleet file to its JSON Schema, and says in plain words what does not fit."""

import difflib
import json
from collections.abc import Collection, Iterator
from importlib import resources
from typing import Any

import jsonschema

from tacker_k8s_driver.fleet.document import Mistake, Place

TEXT = resources.files(__package__).joinpath("fleet.schema.json").read_text("utf-8")
_TYPES = {
    "string": "text",
    "object": "a mapping",
    "array": "a list",
    "integer": "a whole number",
    "boolean": "true or false",
}


def choices(word: str, known: Collection[str]) -> str:
    """Name what a misspelt word may stand for."""
    if close := difflib.get_close_matches(word.lower(), known, 1):
        return f"did you mean {close[0]}?"
    return f"there are: {', '.join(known) or 'none'}"


def _wrong_type(value: Any, types: str | list[str]) -> str:
    allowed = [types] if isinstance(types, str) else types
    wanted = " or ".join(_TYPES[name] for name in allowed if name != "null")
    if "string" in allowed and isinstance(value, int | float):
        taken = "true or false" if isinstance(value, bool) else "a number"
        return f"must be {wanted}, and YAML takes it for {taken}; put it in quotes"
    return f"must be {wanted}"


def _reason(error: Any) -> str:
    """The library's own words quote the value, which may be a password."""
    limit = error.validator_value
    match error.validator:
        case "type":
            return _wrong_type(error.instance, limit)
        case "pattern":
            return str(error.schema["patternErrorMessage"])
        case "enum":
            return f"must be {' or '.join(filter(None, limit))}"
        case "minimum":
            return f"must be at least {limit}"
        case "maximum" | "maxLength":
            return f"is beyond the limit of {limit}"
    return "may not be empty"


def _mistakes_of(error: Any) -> Iterator[Mistake]:
    place: Place = tuple(error.absolute_path)
    if error.validator == "additionalProperties":
        known = error.schema["properties"]
        for key in (key for key in error.instance if key not in known):
            yield Mistake((*place, key), f"is not known; {choices(key, known)}")
    elif error.validator == "required":
        for key in (key for key in error.validator_value if key not in error.instance):
            yield Mistake((*place, key), "is missing")
    elif list(error.schema_path)[-2:-1] == ["propertyNames"]:
        yield Mistake((*place, error.instance), f"its name {_reason(error)}")
    else:
        yield Mistake(place, _reason(error))


def mistakes_in(value: Any) -> list[Mistake]:
    errors = jsonschema.Draft202012Validator(json.loads(TEXT)).iter_errors(value)
    return list(dict.fromkeys(m for error in errors for m in _mistakes_of(error)))
