"""What helm renders a release from: its chart and its values."""

from dataclasses import dataclass
from typing import Any

from tacker_k8s_driver.caching import cached_property
from tacker_k8s_driver.helm import values
from tacker_k8s_driver.helm.archive import Chart
from tacker_k8s_driver.helm.records import HelmRelease
from tacker_k8s_driver.helm.repository import Login
from tacker_k8s_driver.helm.values import Values
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import (
    DriverError,
    Problem,
    raise_if_any,
)
from tacker_k8s_driver.package import download, values_files
from tacker_k8s_driver.package.artifacts import Artifacts
from tacker_k8s_driver.package.customization import ValueSource
from tacker_k8s_driver.package.request import Release
from tacker_k8s_driver.rules.redaction import MASK
from tacker_k8s_driver.sources import cluster_values
from tacker_k8s_driver.sources.context import Context


def _masked(tree: Any) -> Any:
    """Types stay, since a chart's schema may check them."""
    if isinstance(tree, dict):
        return {key: _masked(value) for key, value in tree.items()}
    if isinstance(tree, list):
        return list(map(_masked, tree))
    if not tree or isinstance(tree, bool):
        return tree
    return MASK if isinstance(tree, str) else 0


@dataclass
class ChartInputs:
    context: Context
    artifacts: Artifacts
    request: Release
    namespace: str

    def chart(self, version: str | None = None) -> Chart:
        """``version`` is one that was resolved earlier, and outranks the request's."""
        request = self.request
        if request.chart_file:
            return Chart(self.artifacts.read(request.chart_file))
        return self.context.helm.pull(
            request.repository_url,
            request.chart_name,
            version or request.chart_version,
            self._login(),
        )

    def _login(self) -> Login | None:
        if not (source := self.request.repository_secret):
            return None
        data = cluster_values.read(self.context, source, self.namespace)
        needed = ("username", "password")
        if data.keys() != {"ca.crt"}:  # an open repository may have a private CA
            cluster_values.read(self.context, source, self.namespace, *needed)
        # A value that was made from a file often ends in a line break.
        username, password = (
            data.get(key, b"").decode(errors="replace").rstrip("\r\n") for key in needed
        )
        return Login(username, password, data.get("ca.crt", b""))

    def _layer(self, source: str | ValueSource) -> Json:
        context = self.context
        if isinstance(source, str):
            name, data = download.displayed(source), self.artifacts.read(source)
            return values_files.chart_values(name, data, context.settings)
        ref = source.kind.within(self.namespace, source.name)
        is_optional = source.is_optional and ref.key not in context.inventory
        if not context.cluster or (is_optional and not context.read_once(ref)):
            return {}
        found = cluster_values.read(context, source, self.namespace, source.key)
        name = f"{ref}, key {source.key}"
        tree = values_files.chart_values(name, found[source.key], context.settings)
        return _masked(tree) if source.is_secret and context.masks_secrets else tree

    @cached_property
    def values(self) -> Values:
        """Files, the cluster's, ``helmvalues`` and ``helmparameter``: the last wins."""
        request, found = self.request, Values({})
        problems: list[Problem] = []
        sources: list[str | ValueSource] = [*request.values_files, *request.values_from]
        for source in sources:
            is_secret = isinstance(source, ValueSource) and source.is_secret
            try:
                found = found.under(self._layer(source), is_secret=is_secret)
            except DriverError as error:
                problems += error.problems
        raise_if_any(problems)
        found = found.under(request.value_tree)
        return self._typed(found.replaced(values.parse(request.values, found.tree)))

    def _typed(self, found: Values) -> Values:
        by_set = values.integer_paths(values.parse(self.request.values))
        return found.with_integers(by_set).keeping_identifiers()

    def chart_and_values(self, version: str | None) -> tuple[Chart, Values]:
        """Raise with the problems of both."""
        problems: list[Problem] = []
        try:
            found = self.values
        except DriverError as error:
            problems = error.problems
        try:
            chart = self.chart(version)
        except DriverError as error:
            error.problems[:0] = problems
            raise
        raise_if_any(problems)
        return chart, found

    def recorded_values(self, release: HelmRelease) -> Values:
        """Return a revision's values, whatever the cluster's sources hold by now."""
        request, secret = self.request, release.secret_paths
        if not release.is_marked and any(s.is_secret for s in request.values_from):
            # Helm has written the record anew. Only what the request shows is public.
            shown = dict(
                values.leaves(values.parse(request.values, request.value_tree))
            )
            stored = values.leaves(release.values)
            secret = frozenset(p for p, value in stored if shown.get(p) != value)
        return self._typed(Values(release.values, secret))
