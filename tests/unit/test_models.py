"""Translation to the client's models, and dispatch, on the installed client."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kubernetes import client

from tacker_k8s_driver.kube.dispatch import create_method
from tacker_k8s_driver.kube.models import KubernetesUtils
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.model.keys import Ref
from tests import objects as o
from tests import shared
from tests.unit.reading import read

pytestmark = pytest.mark.core
SPECIFIED = {
    (
        "v1",
        "CoreV1Api",
    ): "Pod Service ConfigMap Secret PersistentVolumeClaim "
    "PersistentVolume LimitRange PodTemplate Binding "
    "Namespace Node ResourceQuota ServiceAccount",
    (
        "apps/v1",
        "AppsV1Api",
    ): "DaemonSet Deployment ReplicaSet StatefulSet ControllerRevision",
    ("apiregistration.k8s.io/v1", "ApiregistrationV1Api"): "APIService",
    ("authentication.k8s.io/v1", "AuthenticationV1Api"): "TokenReview",
    (
        "authorization.k8s.io/v1",
        "AuthorizationV1Api",
    ): "LocalSubjectAccessReview SelfSubjectAccessReview "
    "SelfSubjectRulesReview SubjectAccessReview",
    ("autoscaling/v1", "AutoscalingV1Api"): "HorizontalPodAutoscaler",
    ("batch/v1", "BatchV1Api"): "Job",
    ("coordination.k8s.io/v1", "CoordinationV1Api"): "Lease",
    ("networking.k8s.io/v1", "NetworkingV1Api"): "NetworkPolicy",
    (
        o.RBAC,
        "RbacAuthorizationV1Api",
    ): "ClusterRole ClusterRoleBinding Role RoleBinding",
    ("scheduling.k8s.io/v1", "SchedulingV1Api"): "PriorityClass",
    ("storage.k8s.io/v1", "StorageV1Api"): "StorageClass VolumeAttachment CSIDriver",
    ("apiextensions.k8s.io/v1", "ApiextensionsV1Api"): "CustomResourceDefinition",
}


@pytest.mark.parametrize(("api_version", "api"), SPECIFIED)
def test_each_kind_goes_through_its_typed_client(api_version, api):
    for kind in SPECIFIED[api_version, api].split():
        ref = Ref(api_version, kind)
        ref = ref.within("ns") if kinds.is_usually_namespaced(ref) else ref
        assert create_method(ref)[0] is getattr(client, api)
        assert (
            type(KubernetesUtils.to_model(o.obj(api_version, kind))).__name__
            == f"V1{kind}"
        )


@pytest.mark.parametrize("kind", ["Container", "Volume", "ComponentStatus"])
def test_some_kinds_have_a_model_and_no_endpoint(kind):
    assert type(KubernetesUtils.to_model(o.obj("v1", kind))).__name__ == f"V1{kind}"
    assert create_method(Ref("v1", kind, "ns")) is None


def test_a_custom_kind_with_a_built_in_name_has_no_model():
    assert create_method(Ref("serving.knative.dev/v1", "Service", "ns")) is None


def test_nested_models_are_real_and_keywords_are_reachable():
    probe = {"readinessProbe": {"exec": {"command": ["true"]}}, "newField": 1}
    written = o.deployment("a", container=probe)
    model = KubernetesUtils.to_model(written)
    [container] = model.spec.template.spec.containers
    assert isinstance(container, client.V1Container)
    assert container.readiness_probe._exec.command == ["true"]
    container.image = "changed"
    written["spec"]["template"]["spec"]["containers"][0]["image"] = "changed"
    assert KubernetesUtils.to_manifest(model) == written


KEYS = st.sampled_from(
    [
        "template",
        "spec",
        "containers",
        "replicas",
        "metadata",
        "labels",
        "exec",
        "host_ip",
        "new",
    ]
)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=2),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3)
    ),
)


@given(ANYTHING)
def test_nothing_is_lost_or_retyped(spec):
    written = o.obj("apps/v1", "Deployment", "a", spec=spec)
    assert KubernetesUtils.to_manifest(KubernetesUtils.to_model(written)) == written


@shared.needs_shared
@pytest.mark.parametrize("name", shared.SETS)
def test_the_corpus_comes_back_whole(name):
    for file in shared.corpus_set(name):
        for manifest in read(file.read_bytes()).manifests:
            assert (
                KubernetesUtils.to_manifest(KubernetesUtils.to_model(manifest.body))
                == manifest.body
            )
