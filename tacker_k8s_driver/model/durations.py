"""Times as kubectl takes them, such as 90s or 1h30m."""

import re

_SECONDS_IN = {"h": 3600, "m": 60, "s": 1}


def seconds_of(written: str) -> int | None:
    """A bare number is seconds. None says that it is no time."""
    spelt = f"{written}s" if written.isdigit() else written
    if not re.fullmatch("([0-9]{1,9}[hms])+", spelt):
        return None
    parts = re.findall("([0-9]+)(.)", spelt)
    return sum(int(count) * _SECONDS_IN[unit] for count, unit in parts)
