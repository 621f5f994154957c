"""Makes versions of a manifest at random, from the API server's own schemas."""

import copy

from sandbox.api import Refused
from tests import objects as o

_TEXTS = ["", "a", "b", "1", "1.0", "1000m", "0.5Gi", "512Mi", "None", "/a", "/b"]
_SCALARS = {
    "string": _TEXTS,
    "integer": [0, 1, 2, 53, 8080],
    "number": [0, 1, 1.5],
    "boolean": [True, False],
}
_ANY = ["", "1", "1000m", 0, 1, True, False, [], {}, [1, 0], {"a": ""}, {"b": [True]}]
# They would start Pods, or wait for what the sandbox lacks.
_LEFT_ALONE = {"replicas", "suspend", "paused", "status", "apiVersion", "kind"}
_OF_METADATA = ("labels", "annotations")
_DEEPEST = 3


def _object(**properties):
    return {"type": "object", "properties": properties}


def _list(items, kind="atomic", keys=None):
    marks = {"x-kubernetes-list-map-keys": keys} if keys else {}
    return {"type": "array", "items": items, "x-kubernetes-list-type": kind, **marks}


def crd(group):
    text, number = {"type": "string"}, {"type": "integer"}
    peer = _object(host=text, zone=text | {"default": "a"}, weight=number, name=text)
    source = _object(file=_object(path=text), url=_object(path=text))
    spec = _object(
        limits={"type": "object", "additionalProperties": text},
        ports=_list(_object(port=number, name=text, on={"type": "boolean"})),
        peers=_list(peer | {"required": ["host"]}, "map", ["host", "zone"]),
        tags=_list(text, "set"),
        source=source | {"maxProperties": 1},
        selector=_object(app=text, tier=text) | {"x-kubernetes-map-type": "atomic"},
        maxValue={"x-kubernetes-int-or-string": True},
        mode=text | {"default": "b"},
        free={"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    )
    made = o.crd(group)
    made["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": _object(spec=spec)}
    return made


def _pods():
    container = {
        "name": "main",
        "image": "vendor.invalid/nf:1",
        "args": ["a", "b"],
        "env": [
            {"name": "a", "value": "1"},
            {"name": "b", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        ],
        "ports": [{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}],
        "resources": {"limits": {"cpu": "1000m", "memory": "0.5Gi"}},
        "readinessProbe": {"tcpSocket": {"port": 53}},
        "volumeMounts": [{"name": "a", "mountPath": "/a"}],
    }
    spec = {
        "containers": [container, {"name": "b", "image": "vendor.invalid/b:latest"}],
        "volumes": [{"name": "a", "emptyDir": {}}, {"name": "b", "emptyDir": {}}],
        "tolerations": [{"key": "a", "operator": "Exists"}, {"key": "b", "value": "1"}],
        "nodeSelector": {"a": "1"},
    }
    return {"metadata": {"labels": {"app": "a"}}, "spec": spec}


def bases(group):
    selector = {"matchLabels": {"app": "a"}}
    workload = {"replicas": 0, "selector": selector, "template": _pods()}
    job = _pods()
    job["spec"]["restartPolicy"] = "Never"
    schedule = {"schedule": "0 0 1 1 *", "suspend": True}
    ports = [{"name": "a", "port": 53}, {"name": "b", "port": 53, "protocol": "UDP"}]
    sources = [{"namespaceSelector": selector}, {"podSelector": {}}]
    policy = {
        "podSelector": selector,
        "ingress": [{"from": sources, "ports": [{"port": 53}]}],
    }
    rule = {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}
    limit = {"type": "Container", "max": {"cpu": "1000m"}}
    custom = {
        "limits": {"cpu": "1"},
        "ports": [{"port": 1, "name": "a"}, {"port": 2}],
        "peers": [{"host": "a", "weight": 1}, {"host": "a", "zone": "b"}],
        "tags": ["a", "b"],
        "source": {"file": {"path": "/a"}},
        "selector": {"app": "a"},
        "maxValue": "1",
        "free": {"a": 1, "b": {"a": False}},
    }
    return [
        o.obj("apps/v1", "Deployment", "x", spec=workload),
        o.obj("apps/v1", "StatefulSet", "x", spec=workload | {"serviceName": "a"}),
        o.obj(
            "batch/v1",
            "CronJob",
            "x",
            spec=schedule | {"jobTemplate": {"spec": {"template": job}}},
        ),
        o.obj("v1", "Service", "x", spec={"ports": ports, "selector": {"app": "a"}}),
        o.obj("v1", "ConfigMap", "x", data={"a": "1", "b": ""}),
        o.obj("v1", "Secret", "x", stringData={"a": "1", "b": ""}),
        o.obj("v1", "ServiceAccount", "x", imagePullSecrets=[{"name": "a"}]),
        o.obj("v1", "LimitRange", "x", spec={"limits": [limit]}),
        o.obj("networking.k8s.io/v1", "NetworkPolicy", "x", spec=policy),
        o.obj("rbac.authorization.k8s.io/v1", "Role", "x", rules=[rule]),
        o.custom(group, "x", spec=custom),
        o.obj("apps/v1", "Deployment", "x", spec=workload),
        o.custom(group, "x", spec=custom),
    ]


class Mutator:
    def __init__(self, api, random):
        self._api, self._random, self._schemas, self._loaded = api, random, {}, set()

    def _schema_of(self, obj):
        group, _, version = obj["apiVersion"].rpartition("/")
        if (group, version) not in self._loaded:
            root = f"apis/{group}" if group else "api"
            document = self._api.call("GET", f"/openapi/v3/{root}/{version}")
            self._schemas |= document["components"]["schemas"]
            self._loaded.add((group, version))
        wanted = {"group": group, "version": version, "kind": obj["kind"]}
        return next(
            schema
            for schema in self._schemas.values()
            if wanted in schema.get("x-kubernetes-group-version-kind", ())
        )

    def _resolved(self, schema):
        while reference := schema.get("$ref") or schema.get("allOf", [{}])[0].get(
            "$ref"
        ):
            schema = self._schemas[reference.rpartition("/")[2]]
        return schema

    def _fields(self, schema):
        fields = schema.get("properties")
        if not fields:
            return dict.fromkeys("abc", schema.get("additionalProperties", {}))
        if "ownerReferences" in fields:
            return {key: fields[key] for key in _OF_METADATA}
        return {key: one for key, one in fields.items() if key not in _LEFT_ALONE}

    def _value(self, schema, depth=0):
        schema, random = self._resolved(schema), self._random
        kind = schema.get("type")
        if choices := schema.get("enum"):
            return random.choice([c for c in choices if c != "LoadBalancer"])
        if kind in _SCALARS:
            return random.choice(_SCALARS[kind])
        count = random.choice([0, 1, 1, 2]) * (depth < _DEEPEST)
        if kind == "array":
            return [self._value(schema["items"], depth + 1) for _ in range(count)]
        if kind != "object":
            return copy.deepcopy(random.choice(_ANY))
        fields = self._fields(schema)
        keys = random.sample(sorted(fields), min(count, len(fields)))
        keys += [key for key in schema.get("required", ()) if key in fields]
        return {key: self._value(fields[key], depth + 1) for key in keys}

    def _change_list(self, items, schema):
        random, act = self._random, self._random.random()
        if items and act < 0.55 and self._descend(random.choice(items), schema):
            return
        if items and act < 0.7:
            items.pop(random.randrange(len(items)))
        elif len(items) > 1 and act < 0.85:
            items.reverse()
        else:
            items.insert(random.randint(0, len(items)), self._value(schema))

    def _change_mapping(self, mapping, schema):
        random, fields = self._random, self._fields(schema)
        present = sorted(fields.keys() & mapping.keys())
        old, act = present and random.choice(present), random.random()
        deep = [key for key in present if isinstance(mapping[key], dict | list)]
        if deep and act < 0.7:
            key = random.choices(deep, [len(str(mapping[key])) for key in deep])[0]
            self._descend(mapping[key], fields[key])
            return
        act, new = random.random(), random.choice(sorted(fields))
        if old and act < 0.35:  # it is dropped, or gives way to another of a one-of
            del mapping[old]
        if old and act > 0.7:
            mapping[old] = self._value(fields[old])
        elif not old or act > 0.2:
            mapping[new] = self._value(fields[new])

    def _descend(self, value, schema):
        schema = self._resolved(schema)
        if isinstance(value, list):
            self._change_list(value, schema.get("items", {}))
        elif isinstance(value, dict):
            self._change_mapping(value, schema)
        return isinstance(value, list | dict)

    def changed(self, obj, count, is_valid):
        """Try so many changes, and keep each one that the server takes."""
        for _ in range(count):
            tried = copy.deepcopy(obj)
            self._descend(tried, self._schema_of(obj))
            try:
                if tried.get("metadata", {}).get("name") and is_valid(tried):
                    obj = tried
            except Refused as refusal:
                if refusal.status not in (400, 403, 409, 422, 500):
                    raise
        return obj
