"""Has helm render one release, and customizes what it gives, once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from tacker_k8s_driver.helm import passwords, records
from tacker_k8s_driver.helm import values as helm_values
from tacker_k8s_driver.helm.archive import Chart
from tacker_k8s_driver.helm.process import MissingHelm
from tacker_k8s_driver.helm.values import Path, Values
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Key, Ref
from tacker_k8s_driver.model.manifest import Manifest, resources_defined_in
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package.customization import Customization
from tacker_k8s_driver.rules import order, ownership
from tacker_k8s_driver.rules.changes import Handling
from tacker_k8s_driver.sources import generated, kept_values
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
    # For a forecast: the kinds that the cluster will serve by the release's turn.
    coming: Sequence[kinds.Resource] = ()
    # The generated passwords that the chart has asked for as values.
    _passwords: dict[Path, str] = field(default_factory=dict, repr=False)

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
        customizer = Customizer(self.context, self.customization)
        written = rendering.manifests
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
        """Return what ``helm install`` or ``helm upgrade`` would make."""
        while True:
            given = values
            for path, password in self._passwords.items():
                layer = helm_values.with_value({}, path, password)
                given = given.under(layer, is_secret=True)
            try:
                new = self._rendered(command, chart, given)
                break
            except DriverError as error:
                if command != "upgrade" or not self._finds_passwords(str(error)):
                    raise
        release = new.release.with_digest(chart.digest)
        if self._passwords:
            release = release.with_fields(config=values.tree)
        new = replace(new, release=release.with_secret_paths(values.secret_paths))
        return _marked(new, self.digest_for(new))

    def _rendered(self, command: str, chart: Chart, values: Values) -> Rendering:
        if self.coming or not self.context.cluster:
            return self._forecast(command, chart, values)
        if command == "install":  # the connections then open while helm runs
            self.context.cluster.connection.expect_requests(chart.likely_objects)
        history = self.context.history(self.ref) if command == "upgrade" else []
        release = self.context.helm.dry_run(command, self.ref, chart, values, history)
        release = release.with_secret_paths(values.secret_paths)
        return self._customized(Rendering.of(self.context, self.ref, release))

    def _finds_passwords(self, refusal: str) -> bool:
        """Do as the chart's refusal tells its users to, if it is of that kind."""
        context, asked = self.context, passwords.asked_in(refusal)
        deployed = records.last_deployed(context.history(self.ref))
        if not (asked and deployed):
            return False
        rendering = Rendering.of_record(context, self.ref, deployed)
        for path, secret, key in asked:
            password = generated.password(context, rendering, secret, key)
            if not password or path in self._passwords:
                raise DriverError(
                    f"the chart wants {helm_values.key_of(path)} for an upgrade, and "
                    f"has no key {key} in a Secret {secret} of its own; give that "
                    "value from a Secret, by helmvalues_from or --values-from"
                )
            self._passwords[path] = password
        return True

    def is_current(self, recorded: Rendering) -> bool:
        """Say whether a record is customized as the request says."""
        return recorded.release.customization == self.digest_for(recorded)

    def marked_like(self, deployed: Rendering, rescaled: Rendering) -> Rendering:
        """A scale brings in no other customizing, and its record must not claim so."""
        if self.is_current(deployed):
            return _marked(rescaled, self.digest_for(rescaled))
        return _marked(rescaled, deployed.release.customization)

    def _flags(self) -> list[str]:
        flags = [
            f"--api-versions={resource.api_version}{kind}"
            for resource in self.coming
            for kind in ("", f"/{resource.kind}")
        ]
        if cluster := self.context.cluster:
            flags.append(f"--kube-version={cluster.discovery.server_version()}")
        return flags

    def _read(self, stream: str, *, crds: bool = False) -> Rendering:
        read = Rendering.of_template(self.context, self.ref, stream, crds=crds)
        return self._customized(read)

    def _template(self, chart: Chart, values: Values, *, crds: bool) -> Rendering:
        stream = self.context.helm.template(self.ref, chart, values, self._flags())
        return self._read(stream, crds=crds)

    def _forecast(self, command: str, chart: Chart, values: Values) -> Rendering:
        """Only ``helm template`` can be told of kinds that are not served yet."""
        helm, is_upgrade = self.context.helm, command == "upgrade"
        flags = self._flags() + ["--is-upgrade"] * is_upgrade
        asks = chart.uses_lookup or (is_upgrade and chart.asks_cluster)
        render = helm.forecast if asks and self.context.cluster else helm.template
        return self._read(render(self.ref, chart, values, flags))

    def crds(self, chart: Chart, values: Values, handling: Handling) -> list[Stage]:
        if not (bare := chart.only_crds()):
            return []
        crds = self._template(bare, values, crds=True)
        labelled = [
            ownership.labelled(m, self.context.owner) for m in crds.objects.values()
        ]
        unserved = self.context.unserved(labelled)
        waves = order.waves(labelled, as_one_file=True)
        problems = [*crds.problems, *unserved.values()]
        applied = self.context.memory.crds
        objects = [
            replace(d, previous=applied.get(d.ref.key, ()), handling=handling)
            for d in in_waves(waves, unserved)
        ]
        return [Stage(objects, problems, crds_of=self.ref)]

    def generated_keys(
        self, chart: Chart, values: Values, manifests: Sequence[Manifest]
    ) -> dict[Key, list[str]]:
        """Return the keys of a rendering's Secrets that the chart draws by itself.

        It is rendered again with no cluster, where ``lookup`` finds no earlier value.
        Another object in which something is drawn is named with no key.
        """
        secrets = [m for m in manifests if kinds.is_a(m.ref, kinds.SECRET)]
        may_hold = secrets or kept_values.candidates(manifests)
        if not may_hold or not generated.may_generate(chart, values):
            return {}
        try:
            again = self._template(chart, values, crds=False).manifests
        except MissingHelm:
            raise
        except DriverError:
            again = []  # then any key may be one, and none is overwritten
        others: dict[Key, list[str]] = {
            k: [] for k in kept_values.holders(manifests, again)
        }
        return generated.differing_keys(secrets, again) | others

    def staged(
        self,
        chart: Chart,
        values: Values,
        earlier: Sequence[Stage],
        render: Callable[["Renderer", Chart, Values], Stage],
        crd_handling: Handling = Handling.FORWARD_ONLY,
    ) -> list[Stage]:
        """Return its CRDs, and then the release or, for now, a forecast of it."""

        def for_good() -> Stage:
            with named_in_errors(self.ref):
                stage = render(self, chart, values)
                keys = self.generated_keys(chart, values, with_hooks([stage]))
                return replace(stage, generated=keys)

        crds = self.crds(chart, values, crd_handling)
        before = [d.manifest for s in (*earlier, *crds) for w in s.steps() for d in w]
        coming = [r for r in resources_defined_in(before) if not self.context.serves(r)]
        is_unforeseen = any(stage.warnings for stage in earlier)
        on_client = bool(coming) or not self.context.cluster
        if not (on_client or is_unforeseen or (earlier and chart.uses_lookup)):
            return [*crds, for_good()]
        try:
            with named_in_errors(self.ref):
                forecast = render(replace(self, coming=coming), chart, values)
        except MissingHelm:
            raise
        except DriverError as error:
            if not (chart.asks_cluster or is_unforeseen):
                raise
            forecast = Stage(release=self.ref, warnings=error.problems)
        if chart.asks_cluster and on_client:
            warnings = [*forecast.warnings, *forecast.problems]
            forecast = replace(forecast, problems=(), warnings=warnings)
        return [*crds, replace(forecast, render_again=for_good)]
