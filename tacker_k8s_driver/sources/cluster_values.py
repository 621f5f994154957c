"""Reads the ConfigMaps and Secrets that a request takes values from."""

import base64
import contextlib
import hashlib

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.objects import ConfigMap, Secret
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package.customization import ValueSource
from tacker_k8s_driver.sources.context import Context

NOT_READ_OFFLINE = "is not read without a cluster"


def problem(source: ValueSource, namespace: str, reason: str) -> Problem:
    ref = source.kind.within(namespace, source.name)
    return Problem(f"{ref} {reason}", subject=source.at)


def _data(context: Context, ref: Ref) -> dict[str, bytes] | None:
    found = context.read_once(ref)
    if isinstance(found, Secret):
        return {key: base64.b64decode(v or "") for key, v in found.data.items()}
    if isinstance(found, ConfigMap):
        binary = {key: base64.b64decode(v or "") for key, v in found.binary.items()}
        return binary | {key: value.encode() for key, value in found.data.items()}
    return None


def digest(context: Context, ref: Ref, key: str) -> str:
    """Stands for a key's value now. It is empty if there is none."""
    value = (_data(context, ref) or {}).get(key)
    if (
        context.cluster
        and kinds.is_a(ref, kinds.SECRET)
        and value
        and b"\n" not in value.strip()
    ):
        context.cluster.redactor.add_confidential([value.decode(errors="replace")])
    return "" if value is None else hashlib.sha256(value).hexdigest()


def read(
    context: Context, source: ValueSource, namespace: str, *needed: str
) -> dict[str, bytes]:
    """Return its data, with the ``needed`` keys. A Secret's is masked from now on."""
    if not context.cluster:
        raise DriverError(problem(source, namespace, NOT_READ_OFFLINE))
    try:
        data = _data(context, source.kind.within(namespace, source.name))
    except DriverError as error:
        reason = f"cannot be read: {error}"
        raise DriverError(problem(source, namespace, reason)) from None
    if data is None:
        raise DriverError(problem(source, namespace, "does not exist"))
    if absent := [key for key in needed if key not in data]:
        reason = f"has no key {' or '.join(absent)}; it has {', '.join(data) or 'none'}"
        raise DriverError(problem(source, namespace, reason))
    for value in data.values() if source.is_secret and not needed else ():
        with contextlib.suppress(UnicodeDecodeError):
            context.cluster.redactor.add_confidential([value.decode()])
    return data
