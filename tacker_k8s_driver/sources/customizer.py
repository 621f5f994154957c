"""The step that files and charts share: patches, then images and pull secrets."""

from dataclasses import dataclass, field, replace

from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package.customization import Customization
from tacker_k8s_driver.rules import images, patches


@dataclass
class Customizer:
    """A patch that fails is left out and noted, so that all problems are found."""

    customization: Customization
    problems: list[Problem] = field(default_factory=list)

    def body_of(self, manifest: Manifest) -> Json:
        """The object must have its name and namespace, by which patches match."""
        wanted = self.customization
        for patch in (p for p in wanted.patches if p.matches(manifest.ref)):
            try:
                manifest = replace(manifest, body=patches.applied(patch, manifest))
            except DriverError as error:
                self.problems += error.problems
        return images.applied(manifest.body, wanted.images, wanted.pull_secrets)
