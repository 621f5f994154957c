"""Finds the images of an object's Pods, and points them at a site's registries."""

from collections.abc import Callable, Sequence
from typing import Any

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.parts import Container, PodSpec, Volume
from tacker_k8s_driver.package import image_names
from tacker_k8s_driver.package.customization import ImageRule
from tacker_k8s_driver.package.image_names import Image


def rewritten(written: str, rules: Sequence[ImageRule]) -> str:
    """The name and the version each come from the longest match that gives one.

    Rules match the image as the package has it, so a mirror and a new tag combine.
    Of two equal matches the later wins.
    """
    if not rules or not (image := Image.parse(written)):
        return written
    matches = [(image_names.matched_length(r.name, image.name), r) for r in rules]
    name, tag, digest = image.name, image.tag, image.digest
    for length, rule in sorted(matches, key=lambda match: match[0]):
        if length and rule.new_name:
            rest = image_names.components(image.name)[length:]
            name = "/".join((rule.new_name, *rest))
        # An old digest would outrank a new tag, and an old tag mislabel a new digest.
        if length and (rule.new_tag or rule.digest):
            tag, digest = rule.new_tag, rule.digest
    return str(Image(name, tag, digest))


def _in_templates(value: Any, key: str, change: Callable[[PodSpec], Json]) -> Any:
    if isinstance(value, list):
        return [_in_templates(item, key, change) for item in value]
    if not isinstance(value, dict):
        return value
    spec = PodSpec(value.get("spec"))
    if key.endswith(("template", "Template")) and spec.containers:
        return value | {"spec": change(spec)}
    return {name: _in_templates(item, name, change) for name, item in value.items()}


def _with_pod_specs(body: Json, change: Callable[[PodSpec], Json]) -> Json:
    """A Pod template is known by its shape, since custom kinds have them too."""
    ref = Ref.of(body)
    if kinds.is_a(ref, kinds.CRD):
        return body
    key = "template" if kinds.is_a(ref, kinds.POD) else ""
    return dict(_in_templates(body, key, change))


def of(body: Json) -> list[str]:
    found: list[str] = []

    def collect(spec: PodSpec) -> Json:
        containers = spec.init_containers + spec.containers
        found.extend(container.image for container in containers if container.image)
        found.extend(volume.image for volume in spec.volumes if volume.image)
        return spec.raw

    _with_pod_specs(body, collect)
    return found


def applied(
    body: Json,
    rules: Sequence[ImageRule],
    pull_secrets: Sequence[str],
    of_account: Callable[[str], Sequence[str]] = lambda _: (),
) -> Json:
    """``of_account`` gives a ServiceAccount's pull secrets, by its name."""

    def with_source(volume: Any) -> Any:
        if not (image := Volume(volume).image):
            return volume
        source = volume["image"] | {"reference": rewritten(image, rules)}
        return volume | {"image": source}

    def with_image(container: Any) -> Any:
        image = Container(container).image
        return container | {"image": rewritten(image, rules)} if image else container

    def change(spec: PodSpec) -> Json:
        new = dict(spec.raw)
        for key in ("initContainers", "containers"):
            if isinstance(new.get(key), list):
                new[key] = list(map(with_image, new[key]))
        if isinstance(new.get("volumes"), list):
            new["volumes"] = list(map(with_source, new["volumes"]))
        named = [secret.name for secret in spec.pull_secrets]
        # Kubernetes gives its account's only to a Pod that names none.
        lost = of_account(spec.service_account) if pull_secrets and not named else ()
        wanted = dict.fromkeys([*lost, *pull_secrets])
        if added := [{"name": name} for name in wanted if name not in named]:
            new["imagePullSecrets"] = [s.raw for s in spec.pull_secrets] + added
        return new

    return _with_pod_specs(body, change) if rules or pull_secrets else body
