"""Which objects an instance may adopt, and what kubectl last applied to them."""

import contextlib
import json
from collections.abc import Mapping

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Key
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import KubeObject
from tacker_k8s_driver.rules import comparison, ownership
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


def differ_only_in_pod_annotations(
    old: Mapping[Key, Manifest], new: Mapping[Key, Manifest]
) -> bool:
    return old.keys() == new.keys() and all(
        path.startswith("spec.template.metadata.annotations.")
        for key in old
        for path in comparison.differing_fields(old[key].body, new[key].body)
    )
