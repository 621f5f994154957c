"""Which objects an instance may adopt, and what kubectl last applied to them."""

import contextlib
import json

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.objects import KubeObject
from tacker_k8s_driver.rules import ownership
from tacker_k8s_driver.rules.ownership import LABEL, TACKER_LABEL, Owner
from tacker_k8s_driver.rules.redaction import LAST_APPLIED


def is_another_instances(obj: KubeObject, owner: Owner) -> bool:
    return any(
        obj.labels.get(key, owner.id) != owner.id for key in (LABEL, TACKER_LABEL)
    )


def can_adopt(obj: KubeObject, owner: Owner, release: str = "") -> bool:
    """``release`` is the one that it is adopted with. A controller would fight back."""
    is_taken = is_another_instances(obj, owner) or obj.owners or obj.is_terminating
    return not is_taken and ownership.release_of(obj) in ("", release)


def last_applied(obj: KubeObject) -> Json | None:
    """Return the manifest that a client-side ``kubectl apply`` has noted."""
    with contextlib.suppress(ValueError, RecursionError):
        body = json.loads(obj.annotations.get(LAST_APPLIED) or "")
        if isinstance(body, dict) and isinstance(body.get("metadata"), dict):
            return body
    return None
