"""Has helm fetch and render charts. No command here writes to a cluster."""

import contextlib
import functools
import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from tacker_k8s_driver.deadline import Deadline, pauses
from tacker_k8s_driver.helm import process, records
from tacker_k8s_driver.helm import values as helm_values
from tacker_k8s_driver.helm.archive import Chart
from tacker_k8s_driver.helm.process import HelmFailed, Workspace
from tacker_k8s_driver.helm.records import DEPLOYED, UNINSTALLING, HelmRelease, Revision
from tacker_k8s_driver.helm.repository import Login, Pull
from tacker_k8s_driver.helm.values import Values
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.keys import Ref
from tacker_k8s_driver.model.problems import DriverError
from tacker_k8s_driver.package import yaml_writer
from tacker_k8s_driver.rules.redaction import MASK, Redactor
from tacker_k8s_driver.settings import Settings

# Helm has one exit code for all, so its wording must tell what is worth repeating.
_CHARTS_FAULT = re.compile(
    r"parse error|execution error|template: (?!.*calling lookup)|specifications of the"
    r" schema|requires kubeVersion|is forbidden|Chart\.yaml",
    re.S,
)
_CLUSTERS_FAULT = re.compile(
    r"unable to handle the request|connection (refused|reset)|\bEOF\b|i/o timeout"
    r"|too many requests|request timed out",
    re.I,
)
_TRIES_WHEN_UNCLEAR = 5
# A YAML parser quotes the text that it stumbled on, which may be any value.
_QUOTED_BY_PARSER = re.compile(
    r"(unknown anchor|anchor|invalid map key:|unsupported map key|cannot decode"
    r"|cannot unmarshal !!\w+|unknown field|key) ['\"`m].*|of type: .*, key: .*"
)


def _stand_in(release: Ref, history: Sequence[Revision]) -> list[Json]:
    """Return all that an upgrade takes from the earlier revisions."""
    if not (deployed := records.last_deployed(history)):
        return []
    # helm refuses to upgrade a release that is half uninstalled.
    status = UNINSTALLING if history[-1].status == UNINSTALLING else DEPLOYED
    info = {"status": status, "first_deployed": deployed.release.first_deployed}
    return [
        {
            "name": release.name,
            "namespace": release.namespace,
            "version": history[-1].number,
            "info": {key: value for key, value in info.items() if value},
            "chart": {"metadata": {"name": deployed.release.chart_name}},
        }
    ]


class Helm:
    """``kubeconfig`` waits until the cluster answers, and says how to reach it."""

    def __init__(
        self,
        settings: Settings,
        deadline: Deadline,
        redactor: Redactor,
        kubeconfig: Callable[[], Json],
    ) -> None:
        self._binary = process.find(settings.helm_binary)
        self._largest_output = settings.max_file_size
        self._patience = settings.request_timeout
        self._deadline = deadline
        self._redactor = redactor
        self._kubeconfig = kubeconfig

    def pull(
        self, url: str, name: str, version: str | None, login: Login | None = None
    ) -> Chart:
        """``login`` outranks one in the URL."""
        in_url = Login.in_url(url)
        login = login or in_url
        self._redactor.add([in_url.password, urlsplit(url).query])
        self._redactor.add([login.password, login.basic])
        with self._explained("pull", Values({})), self._workspace() as workspace:
            return Chart(
                Pull(workspace, self._deadline, login).chart(url, name, version)
            )

    def package(self, folder: Path) -> Chart:
        """Return a chart's folder as ``helm package`` packs it."""
        with self._explained("package", Values({})), self._workspace() as workspace:
            words = ["package", "--", str(folder.absolute())]
            workspace.run(words, {}, self._deadline.remaining)
            return Chart(workspace.written_chart())

    def template(
        self, release: Ref, chart: Chart, values: Values, flags: Sequence[str] = ()
    ) -> str:
        """Render with no cluster, into one stream of CRDs, objects and hooks."""
        words = ["template", "--include-crds", *flags]

        def render(given: Values) -> str:
            seconds = self._deadline.remaining
            return self._run(words, release, chart, given, None, seconds).decode()

        with self._explained("template", values):
            stream = render(values)
            return render(mended) if (mended := values.mending(stream)) else stream

    def forecast(
        self, release: Ref, chart: Chart, values: Values, flags: Sequence[str]
    ) -> str:
        """Render with the cluster's lookups, though it lacks some of the kinds."""
        words = ["template", "--dry-run=server", *flags]

        def attempt(given: Values, kubeconfig: Json, seconds: float) -> str:
            return self._run(words, release, chart, given, kubeconfig, seconds).decode()

        with self._explained("template", values):
            stream = self._patiently(functools.partial(attempt, values))
            if mended := values.mending(stream):
                return self._patiently(functools.partial(attempt, mended))
            return stream

    def dry_run(
        self,
        command: str,
        release: Ref,
        chart: Chart,
        values: Values,
        history: Sequence[Revision] = (),
    ) -> HelmRelease:
        """Return the release that ``install`` or ``upgrade`` would make."""
        words = [command, "--dry-run=server", "-ojson"]
        words.append("--skip-crds" if command == "install" else "--reset-values")

        def attempt(given: Values, kubeconfig: Json, seconds: float) -> str:
            return self._run(
                words, release, chart, given, kubeconfig, seconds, history
            ).decode()

        def render(given: Values) -> HelmRelease:
            output = self._patiently(functools.partial(attempt, given))
            return HelmRelease(json.loads(output))

        with self._explained(command, values):
            made = render(values)
            texts = (made.manifest, *(hook.manifest for hook in made.hooks))
            if mended := values.mending("\n".join(texts)):
                return render(mended).with_fields(config=values.tree)
            return made

    def _patiently(self, attempt: Callable[[Json, float], str]) -> str:
        """Repeat what the cluster fails. ``attempt`` takes a kubeconfig and seconds."""
        backoff, seconds, unclear = pauses(), self._patience, 0
        while True:
            kubeconfig = self._kubeconfig()
            try:
                return attempt(kubeconfig, min(seconds, self._deadline.remaining))
            except HelmFailed as failure:
                if failure.said is None:
                    seconds *= 2  # a reply was lost, or the chart is large
                elif _CHARTS_FAULT.search(failure.said):
                    raise
                elif not _CLUSTERS_FAULT.search(failure.said):
                    unclear += 1
                if unclear == _TRIES_WHEN_UNCLEAR or not self._deadline.remaining:
                    raise
            self._deadline.sleep(next(backoff))

    def _workspace(self) -> Workspace:
        return Workspace(self._binary, self._deadline, self._largest_output)

    def _run(
        self,
        words: list[str],
        release: Ref,
        chart: Chart,
        values: Values,
        kubeconfig: Json | None,
        seconds: float,
        history: Sequence[Revision] = (),
    ) -> bytes:
        with self._workspace() as workspace:
            (workspace.home / "chart.tgz").write_bytes(chart.data)
            flags = [
                f"--namespace={release.namespace}",
                f"--values={workspace.in_memory(yaml_writer.dump_all([values.tree]))}",
                *(f"--set={pair}" for pair in values.integer_settings),
            ]
            # With its releases in memory, helm still asks the cluster for capabilities
            # and lookups. It judges no object, which the engine does, and so takes a
            # tenth of the time.
            earlier = workspace.in_memory(json.dumps(_stand_in(release, history)))
            environment = {"HELM_DRIVER": "memory", "HELM_MEMORY_DRIVER_DATA": earlier}
            if kubeconfig:
                environment["KUBECONFIG"] = workspace.in_memory(json.dumps(kubeconfig))
            arguments = [*words, *flags, "--", release.name, "./chart.tgz"]
            return workspace.run(arguments, environment, seconds)

    @contextlib.contextmanager
    def _explained(self, command: str, values: Values) -> Iterator[None]:
        secrets = helm_values.confidential(values.tree)
        self._redactor.add(secrets)
        self._redactor.add_confidential(values.secrets)
        secrets += [secret for secret in values.secrets if len(secret) > 3]
        try:
            yield
        except HelmFailed as failure:
            if failure.said is None:
                reason = f"helm {command} did not finish within {self._deadline}"
                raise DriverError(reason) from None
            before, parser, after = failure.said.partition("error converting YAML")
            said = before + parser + _QUOTED_BY_PARSER.sub(rf"\1 {MASK}", after)
            # A template may have cut a value up.
            pieces = [w for secret in secrets for w in re.findall(r"\w{4,}", secret)]
            known = dict(enumerate(secrets + pieces))
            said = self._redactor.clean_message(
                said, {"kind": "Secret", "stringData": known}
            )
            raise DriverError(f"helm {command} failed: {said}") from None
