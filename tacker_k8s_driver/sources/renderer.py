"""Has helm render one release, and customizes what it gives, once."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from tacker_k8s_driver.helm.archive import Chart
from tacker_k8s_driver.helm.process import MissingHelm
from tacker_k8s_driver.helm.values import Values
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import Manifest, resources_defined_in
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package.customization import Customization
from tacker_k8s_driver.rules import order, ownership
from tacker_k8s_driver.sources import generated
from tacker_k8s_driver.sources.context import Context
from tacker_k8s_driver.sources.customizer import Customizer
from tacker_k8s_driver.sources.rendering import Rendered, Rendering, named_in_errors
from tacker_k8s_driver.sources.stage import Stage, in_waves, with_hooks


def _marked(rendering: Rendering, digest: str) -> Rendering:
    return replace(rendering, release=rendering.release.with_customization(digest))


@dataclass
class Renderer:
    """What is read from a record is customized already, and never comes here."""

    context: Context
    ref: Ref
    customization: Customization

    def digest_for(self, rendering: Rendering) -> str:
        """A patch for another release's object is no cause to upgrade this one."""
        refs = [manifest.ref for manifest in rendering.manifests]
        return self.customization.digest(
            [
                patch
                for patch in self.customization.patches
                # Those of crds/ are in no record.
                if patch.kind == kinds.CRD.kind or any(map(patch.matches, refs))
            ]
        )

    def _customized(self, rendering: Rendering) -> Rendering:
        if not self.digest_for(rendering):
            return rendering
        customizer, written = (
            Customizer(self.context, self.customization),
            rendering.manifests,
        )
        bodies = dict(zip(written, customizer.bodies_of(written), strict=True))

        def customized(manifest: Rendered) -> Rendered:
            new = manifest.with_body(bodies[manifest])
            # Generated names are counted off, so a record holds all of them or none.
            return replace(new, text="") if new.view.generate_name else new

        new = rendering.rewritten(
            {key: customized(m) for key, m in rendering.objects.items()},
            {index: customized(m) for index, m in rendering.hooks.items()},
        )
        self.context.learn_secrets(new.manifests)
        return replace(new, problems=[*new.problems, *customizer.problems])

    def dry_run(self, command: str, chart: Chart, values: Values) -> Rendering:
        history = self.context.history(self.ref) if command == "upgrade" else []
        release = self.context.helm.dry_run(command, self.ref, chart, values, history)
        release = release.with_digest(chart.digest).with_secret_paths(
            values.secret_paths
        )
        new = self._customized(Rendering.of(self.context, self.ref, release))
        return _marked(new, self.digest_for(new))

    def is_current(self, recorded: Rendering) -> bool:
        """Say whether a record is customized as the request says."""
        return recorded.release.customization == self.digest_for(recorded)

    def marked_like(self, deployed: Rendering, rescaled: Rendering) -> Rendering:
        """A scale brings in no other customizing, and its record must not claim so."""
        if self.is_current(deployed):
            return _marked(rescaled, self.digest_for(rescaled))
        return _marked(rescaled, deployed.release.customization)

    def _template(
        self,
        chart: Chart,
        values: Values,
        coming: Iterable[kinds.Resource] = (),
        *,
        crds: bool,
    ) -> Rendering:
        flags = [
            f"--api-versions={resource.api_version}{kind}"
            for resource in coming
            for kind in ("", f"/{resource.kind}")
        ]
        if cluster := self.context.cluster:
            flags.append(f"--kube-version={cluster.discovery.server_version()}")
        stream = self.context.helm.template(
            self.ref, chart, values.tree, flags, values.secret_paths
        )
        read = Rendering.of_template(self.context, self.ref, stream, crds=crds)
        return self._customized(read)

    def crds(self, chart: Chart, values: Values) -> list[Stage]:
        if not (bare := chart.only_crds()):
            return []
        crds = self._template(bare, values, crds=True)
        labelled = [
            ownership.labelled(m, self.context.owner) for m in crds.objects.values()
        ]
        unserved = self.context.unserved(labelled)
        waves = order.waves(labelled, as_one_file=True)
        problems = [*crds.problems, *unserved.values()]
        return [Stage(in_waves(waves, unserved), problems, crds_of=self.ref)]

    def generated_keys(
        self, chart: Chart, values: Values, manifests: Iterable[Manifest]
    ) -> dict[Key, list[str]]:
        """Return the keys of a rendering's Secrets that the chart draws by itself.

        It is rendered again with no cluster, where ``lookup`` finds no earlier value.
        """
        secrets = [m for m in manifests if kinds.is_a(m.ref, kinds.SECRET)]
        if not secrets or not generated.may_generate(chart):
            return {}
        try:
            again = self._template(chart, values, crds=False).manifests
        except MissingHelm:
            raise
        except DriverError:
            again = []  # then any key may be one, and none is overwritten
        return generated.differing_keys(secrets, again)

    def staged(
        self,
        chart: Chart,
        values: Values,
        earlier: Sequence[Stage],
        render: Callable[[Chart, Values], Stage],
        operation: str,
    ) -> list[Stage]:
        """Return its CRDs, and then the release or, for now, a forecast of it."""

        def for_good() -> Stage:
            with named_in_errors(self.ref):
                stage = render(chart, values)
                keys = self.generated_keys(chart, values, with_hooks([stage]))
                return replace(stage, generated=keys)

        crds = self.crds(chart, values)
        before = [d.manifest for s in (*earlier, *crds) for w in s.steps() for d in w]
        coming = [r for r in resources_defined_in(before) if not self.context.serves(r)]
        is_unforeseen = any(stage.doubts for stage in earlier)
        on_client = bool(coming) or not self.context.cluster
        if not (on_client or is_unforeseen or (earlier and chart.uses_lookup)):
            return [*crds, for_good()]
        try:
            with named_in_errors(self.ref):
                if on_client:  # helm refuses a kind that the cluster does not serve yet
                    read = self._template(chart, values, coming, crds=False)
                    forecast = read.stage(self.context, operation)
                else:
                    forecast = render(chart, values)
        except MissingHelm:
            raise
        except DriverError as error:
            if not (chart.asks_cluster or is_unforeseen):
                raise
            forecast = Stage(release=self.ref, doubts=error.problems)
        if chart.asks_cluster and on_client:
            doubts = [*forecast.doubts, *forecast.problems]
            forecast = replace(forecast, problems=(), doubts=doubts)
        return [*crds, replace(forecast, render_again=for_good)]
