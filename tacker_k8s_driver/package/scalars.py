"""What an unquoted YAML scalar means to kubectl.

kubectl reads YAML with Go's yaml.v2 and passes it through JSON. That agrees
with neither YAML 1.1 nor 1.2, so PyYAML's resolver is not used.
"""

import base64
import math
import re
import struct
from decimal import Decimal

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {
    spelling: value
    for value, words in (
        (True, ("y", "yes", "true", "on")),
        (False, ("n", "no", "false", "off")),
        (None, ("", "~", "null")),
    )
    for word in words
    for spelling in (word, word.title(), word.upper())
}
_WORDS |= dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan)
_WORDS |= {
    f"{sign}.{word}": float(f"{sign}inf")
    for sign in ("", "+", "-")
    for word in ("inf", "Inf", "INF")
}
_NUMBER_START = frozenset("+-.0123456789")
_INTEGER = re.compile(
    r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(?P<octal>0[0-7]*)|[1-9][0-9]*)"
)
_SIGN_AFTER_PREFIX = re.compile(r"0b([-+][01]+)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_DIGITS = r"[0-9]+(_[0-9]+)*"
_FRACTION = re.compile(rf"\.{_DIGITS}([eE][-+]?{_DIGITS})?")
INT64 = range(-(2**63), 2**63)
_TAG = "tag:yaml.org,2002:"
_TAGGED_TYPES = {"bool": bool, "int": int, "float": float, "null": type(None)}


class ScalarError(ValueError):
    """Never quotes the scalar, which may be a Secret's value."""


def _integer(digits: str) -> int | None:
    if match := _SIGN_AFTER_PREFIX.fullmatch(digits):
        return value if (value := int(match[1], 2)) in INT64 else None
    match = _INTEGER.fullmatch(digits)
    if not match or len(digits.lstrip("+-0")) > 1000:
        return None
    value = int(digits, 8 if match["octal"] else 0)
    unsigned = digits[0].isdigit() and value < 2**64
    return value if value in INT64 or unsigned else None


def resolve(text: str) -> Scalar:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in _NUMBER_START:
        return text
    digits = text.replace("_", "")
    if text[0] == "." and not _FRACTION.fullmatch(text):
        return text
    if (whole := _integer(digits)) is not None:
        return whole
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return number
    return text


def resolve_tagged(tag: str, text: str) -> Scalar:
    name = tag.removeprefix(_TAG)
    if name == "binary":
        try:
            data = base64.b64decode(re.sub("[\r\n]", "", text), validate=True)
            return data.decode()
        except ValueError:
            raise ScalarError("a !!binary value is not base64 of UTF-8 text") from None
    if not tag.startswith(_TAG) or name not in _TAGGED_TYPES:
        return text
    value = resolve(text)
    if name == "float" and type(value) is int:
        return float(value)
    if type(value) is not _TAGGED_TYPES[name]:
        raise ScalarError(f"a value does not fit its tag !!{name}")
    return value


def json_number(number: float) -> int | float:
    """Return the number as it comes out of Go's JSON, where 1.0 is 1."""
    if isinstance(number, int) and number in INT64:
        return number
    if not math.isfinite(number := float(number)):
        raise ScalarError("JSON has no infinity or NaN; quote the value")
    if number.is_integer() and (whole := int(Decimal(repr(number)))) in INT64:
        return whole
    return number


def as_value(scalar: Scalar) -> Scalar:
    if isinstance(scalar, bool) or not isinstance(scalar, int | float):
        return scalar
    return json_number(scalar)


def as_key(scalar: Scalar) -> str:
    if isinstance(scalar, str):
        return scalar
    if isinstance(scalar, float):
        return _float_key(scalar)
    if scalar is None or scalar not in INT64:
        raise ScalarError("a key is null or too large a number; quote it")
    return str(scalar).lower()


def _single_precision(number: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)


def _float_key(number: float) -> str:
    """Write it as Go's shortest %g of a 32-bit float."""
    number = _single_precision(number)
    if not math.isfinite(number):
        return str(number).replace("inf", ".inf").replace("nan", ".nan")
    candidates = (f"{number:.{digits}e}" for digits in range(9))
    text = next(c for c in candidates if _single_precision(float(c)) == number)
    return f"{Decimal(text):f}" if -4 <= int(text.partition("e")[2]) < 6 else text
