"""The manifest that gives an object as it ran, with all that differed from its own."""

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.objects import KubeObject, Pod, Secret
from tacker_k8s_driver.rules import comparison, merge, restarts
from tacker_k8s_driver.rules.changes import Action, Change
from tacker_k8s_driver.rules.merge import Scope
from tacker_k8s_driver.rules.order import TOKEN_SECRET


def _encoded(body: Json) -> Json:
    """Return it with a Secret's ``stringData`` in ``data``, as the server keeps it."""
    if body.get("kind") != "Secret":
        return body
    rest = {key: value for key, value in body.items() if key != "stringData"}
    return rest | {"data": comparison.writable(body).get("data") or {}}


def _undoing(body: Json, patch: Json, live: Json) -> Json:
    """Give a manifest the live values of the fields that a patch would change."""
    reverse = comparison.merge_patch(comparison.patched(live, patch), live)
    return dict(comparison.patched(body, reverse))


def _without_injected_mounts(body: Json) -> Json:
    """Admission gives a new Pod its token again, in a volume of another name."""
    spec = dict(body["spec"])
    volumes = {volume["name"] for volume in spec.get("volumes") or ()}
    for key in spec.keys() & {"initContainers", "containers"}:
        spec[key] = [
            container | {"volumeMounts": [m for m in mounts if m["name"] in volumes]}
            if (mounts := container.get("volumeMounts"))
            else container
            for container in spec[key] or ()
        ]
    return body | {"spec": spec}


def copy_of(live: KubeObject) -> Json:
    """For an object whose manifest is not known."""
    written = comparison.writable(live.raw)
    stub = live.ref.as_stub()
    return written | stub | {"metadata": written["metadata"] | stub["metadata"]}


def manifest_of(body: Json, live: KubeObject, change: Change) -> tuple[Json, bool]:
    """``change`` is about to be made. Also say whether the object had drifted."""
    desired, has_drifted = change.desired, False
    is_unchanged = change.action is Action.UNCHANGED and not change.reason
    has_data = isinstance(live, Secret) and live.type != TOKEN_SECRET
    if is_unchanged and desired and desired.manifest.body == body and not has_data:
        return restarts.with_marks_of(body, live), False
    present, made = comparison.writable(live.raw), _encoded(body)
    if (repair := merge.merge(body, live, [body], Scope.DRIFT)).fields:
        made, has_drifted = _undoing(made, repair.patch, present), True
    if change.action is Action.UPDATE:
        patch = change.patch
        if change.predicted:  # it leaves out the defaults that the server gives again
            after = comparison.writable(change.predicted.raw)
            patch = comparison.merge_patch(present, after)
        made = _undoing(made, patch, present)
    if has_data:  # whoever has rotated a password, a controller included
        made = made | {"data": present.get("data") or {}}
    if isinstance(live, Pod) and has_drifted:
        made = _without_injected_mounts(made)
    return restarts.with_marks_of(made, live), has_drifted
