"""The step that files and charts share: patches, then images and pull secrets."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.manifest import Manifest
from tacker_k8s_driver.model.objects import KubeObject, ServiceAccount
from tacker_k8s_driver.model.problems import DriverError, Problem
from tacker_k8s_driver.package import customization
from tacker_k8s_driver.package.customization import Customization
from tacker_k8s_driver.rules import images, patches
from tacker_k8s_driver.sources.context import Context

_AT = f"{customization.AT}.image_pull_secrets"


@dataclass
class Customizer:
    """A patch that fails is left out and noted, so that all problems are found."""

    context: Context
    customization: Customization
    problems: list[Problem] = field(default_factory=list)

    def bodies_of(self, manifests: Sequence[Manifest]) -> list[Json]:
        """The objects must have their names and namespaces, by which patches match."""
        patched = list(map(self._patched, manifests))
        if self.customization.pull_secrets:
            views = (manifest.view for manifest in patched)
            self.context.accounts.update(
                {view.ref: view for view in views if isinstance(view, ServiceAccount)}
            )
        return list(map(self._with_images, patched))

    def _patched(self, manifest: Manifest) -> Manifest:
        for patch in (p for p in self.customization.patches if p.matches(manifest.ref)):
            try:
                manifest = replace(manifest, body=patches.applied(patch, manifest))
            except DriverError as error:
                self.problems += error.problems
        return manifest

    def _with_images(self, manifest: Manifest) -> Json:
        def of_account(name: str) -> list[str]:
            ref = kinds.SERVICE_ACCOUNT.within(manifest.ref.namespace, name)
            return self._pull_secrets_of(ref) if ref.namespace else []

        wanted = self.customization
        return images.applied(
            manifest.body, wanted.images, wanted.pull_secrets, of_account
        )

    def _pull_secrets_of(self, ref: Ref) -> list[str]:
        accounts: list[KubeObject | None] = [self.context.accounts.get(ref)]
        # A default account that was there first is used as it is.
        if not accounts[0] or kinds.is_shared(ref):
            try:
                accounts.append(self.context.read_once(ref))
            except DriverError as error:
                reason = f"cannot keep the pull secrets of {ref}: {error}"
                self.problems.append(Problem(reason, subject=_AT))
        return [
            secret.name
            for account in accounts
            if isinstance(account, ServiceAccount)
            for secret in account.pull_secrets
            if secret.name
        ]
