"""Small manifests. An image's name picks its fate on the simulated node."""

IMAGE = "busybox:1.36"
RBAC = "rbac.authorization.k8s.io/v1"


def obj(api_version, kind, name=None, metadata=None, **fields):
    named = {"name": name} if name else {}
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": named | (metadata or {}),
        **fields,
    }


def within(namespace, manifest):
    return manifest | {"metadata": manifest["metadata"] | {"namespace": namespace}}


def namespace(name):
    return obj("v1", "Namespace", name)


def config_map(name, metadata=None, **data):
    return obj("v1", "ConfigMap", name, metadata, data=data or {"key": "value"})


def secret(name, **data):
    return obj("v1", "Secret", name, stringData=data or {"key": "some value"})


def service(name, **spec):
    return obj("v1", "Service", name, spec={"ports": [{"port": 80}], **spec})


def account(name):
    return obj("v1", "ServiceAccount", name)


def claim(name, metadata=None, **spec):
    room = {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Mi"}},
    }
    return obj("v1", "PersistentVolumeClaim", name, metadata, spec=room | spec)


def quota(**hard):
    return obj("v1", "ResourceQuota", "limit", spec={"hard": hard})


def pod_spec(image=IMAGE, container=None, **spec):
    idle = ["sh", "-c", "trap exit TERM; sleep 99999 & wait"]
    main = {"name": "main", "image": image, "command": idle, **(container or {})}
    return {"containers": [main], **spec}


def pod(name, image=IMAGE, metadata=None, **spec):
    return obj("v1", "Pod", name, metadata, spec=pod_spec(image, **spec))


def workload(kind, name, image=IMAGE, replicas=1, **spec):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod_spec(image, **spec)}
    own = {"selector": {"matchLabels": labels}, "template": template}
    own |= {} if kind == "DaemonSet" else {"replicas": replicas}
    own |= {"serviceName": name} if kind == "StatefulSet" else {}
    return obj("apps/v1", kind, name, spec=own)


def deployment(name, image=IMAGE, **options):
    return workload("Deployment", name, image, **options)


def stateful_set(name, image=IMAGE, claim_spec=None, container=None, **options):
    """Its claims are named data-NAME-0 and so on."""
    mounts = {
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        **(container or {}),
    }
    made = workload("StatefulSet", name, image, container=mounts, **options)
    template = {
        "metadata": {"name": "data"},
        "spec": claim("", **(claim_spec or {}))["spec"],
    }
    made["spec"]["volumeClaimTemplates"] = [template]
    return made


def job(name, image=IMAGE, command="true", container=None, **spec):
    main = {"command": ["sh", "-c", command], **(container or {})}
    template = {"spec": pod_spec(image, main, restartPolicy="Never")}
    return obj(
        "batch/v1", "Job", name, spec={"backoffLimit": 0, "template": template, **spec}
    )


def crd(group, kind="Slice", scope="Namespaced"):
    plural = f"{kind.lower()}s"
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": schema},
    }
    spec = {
        "group": group,
        "scope": scope,
        "names": {"kind": kind, "plural": plural},
        "versions": [version],
    }
    return obj(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        f"{plural}.{group}",
        spec=spec,
    )


def custom(group, name, metadata=None, kind="Slice", **fields):
    return obj(f"{group}/v1", kind, name, metadata, **fields)


def silent_webhook(name):
    """Must admit each ConfigMap that has the label ``name``, and never answers."""
    hook = {
        "name": f"{name}.example.org",
        "admissionReviewVersions": ["v1", "v1beta1"],
        "sideEffects": "None",
        "timeoutSeconds": 1,
        "clientConfig": {"service": {"namespace": "default", "name": "nobody"}},
        "objectSelector": {"matchLabels": {name: "true"}},
        "rules": [
            {
                "apiGroups": [""],
                "apiVersions": ["v1"],
                "operations": ["CREATE"],
                "resources": ["configmaps"],
            }
        ],
    }
    return obj(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        name,
        webhooks=[hook],
    )
