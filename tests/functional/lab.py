"""What a functional test works with: a namespace, a Tacker, and CNFs in them."""

import contextlib
import http.server
import json
import os
import secrets
import subprocess
import threading
from pathlib import Path

import sqlalchemy as sa

from sandbox import programs
from sandbox.api import unless_status
from sandbox.processes import TOOLS, wait_for
from sandbox.proxy import FaultProxy
from sandbox.tacker_host import SCRIPTS
from tacker_k8s_driver.engine.revision_records import SEQUENCE
from tacker_k8s_driver.model import kinds
from tacker_k8s_driver.package import packer
from tacker_k8s_driver.package.reader import Reader
from tacker_k8s_driver.package.request import FILES
from tacker_k8s_driver.rules.ownership import LABEL
from tacker_k8s_driver.settings import Settings
from tests import objects

RECORD = "tacker-k8s."
_SWEPT = [
    *(("v1", kind) for kind in ("Pod", "PersistentVolumeClaim", "ConfigMap", "Secret")),
    *(("v1", kind) for kind in ("Service", "ServiceAccount")),
    *(
        ("apps/v1", kind)
        for kind in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")
    ),
    ("batch/v1", "Job"),
]


def as_bytes(file):
    """A file is a path, its text or bytes, one object, or a list of objects."""
    if isinstance(file, Path):
        return file.read_bytes()
    if isinstance(file, dict | list):
        documents = file if isinstance(file, list) else [file]
        file = "".join(f"{json.dumps(document)}\n" for document in documents)
    return file.encode() if isinstance(file, str) else file


def paths_of(files):
    return [f"{packer.FOLDER}/{number}.yaml" for number in range(1, len(files) + 1)]


def defined_in(*files):
    reader = Reader(Settings())
    for file in files:
        reader.read("", as_bytes(file))
    stored = (
        m for m in reader.contents.manifests if m.ref.group_kind not in kinds.UNSTORED
    )
    return [manifest.body for manifest in stored if manifest.ref.name]


def uid(obj):
    return obj["metadata"]["uid"]


def uids(objs):
    return set(map(uid, objs))


def names(objs):
    return sorted(obj["metadata"]["name"] for obj in objs)


def sql(host, statement, **values):
    engine = sa.create_engine(host.database, poolclass=sa.NullPool)
    with engine.begin() as connection:
        result = connection.execute(sa.text(statement), values)
        return result.mappings().all() if result.returns_rows else None


def run(program, *arguments, **options):
    command = [SCRIPTS / program, *map(str, arguments)]
    path = filter(None, [str(TOOLS), os.environ.get("PYTHONPATH")])  # the key manager's
    options["env"] = (
        os.environ | {"PYTHONPATH": os.pathsep.join(path)} | options.get("env", {})
    )
    return subprocess.run(
        command, capture_output=True, text=True, timeout=240, **options
    )


class Lab(contextlib.ExitStack):
    def __init__(self, cluster, host, lcm_api="v1"):
        super().__init__()
        self.lcm_api = lcm_api
        self.cluster, self.api, self.host = cluster, cluster.api, host
        # Unique, so it also serves to name cluster-scoped objects.
        self.namespace = f"t{secrets.token_hex(5)}"
        self.group = f"{self.namespace}.example.org"
        self.api.create(objects.namespace(self.namespace))
        wait_for(lambda: self.find(objects.account("default")), "the default account")

    @property
    def vnfm(self):
        return self.host.vnfm.on(self.lcm_api)

    def another(self):
        return Lab(self.cluster, self.host, self.lcm_api)

    def find(self, obj):
        return self.api.find(obj, self.namespace)

    def create(self, obj):
        """Create an object as somebody else."""
        return self.api.create(obj, self.namespace)

    def patch(self, obj, changes, subresource=""):
        return self.api.patch(obj, changes, self.namespace, subresource)

    def delete(self, obj, **options):
        self.api.delete(obj, self.namespace, **options)
        self.until_gone(obj)

    def until_there(self, obj):
        return wait_for(lambda: self.find(obj), f"{obj['metadata']['name']} to exist")

    def until_gone(self, obj):
        wait_for(lambda: not self.find(obj), f"{obj['metadata']['name']} to go")

    def replace(self, obj):
        """Delete an object, and make one of its name as somebody else."""
        self.delete(obj)
        return self.create(obj)

    def create_crd(self, crd):
        self.create(crd)
        self.callback(self.delete, crd)
        path = f"/apis/{crd['spec']['group']}/v1/{crd['spec']['names']['plural']}"
        wait_for(lambda: self.api.answers(path), "the CRD to be served")

    def set_quota(self, **hard):
        quota = self.create(objects.quota(**hard))
        wait_for(lambda: self.find(quota)["status"].get("used"), "the quota to count")
        return quota

    def lift_quota(self, quota):
        """Return once Pods are admitted, as admission reads quotas from a cache."""
        self.delete(quota)
        probe = objects.pod("probe")
        path = self.api.path_of(probe, self.namespace, named=False)

        def is_admitted():
            with unless_status(403):
                return self.api.call("POST", path, probe, dryRun="All")

        wait_for(is_admitted, "the quota to be lifted")

    def all(self, kind, api_version="v1", **query):
        return self.api.list(api_version, kind, self.namespace, **query)

    def pods(self, app=None):
        return self.all("Pod", **({"labelSelector": f"app={app}"} if app else {}))

    def contents(self):
        """Return what is in the namespace, less what the cluster itself puts there."""
        found = (o for version, kind in _SWEPT for o in self.all(kind, version))
        listed = {f"{obj['kind']}/{obj['metadata']['name']}" for obj in found}
        own = {"ServiceAccount/default", "ConfigMap/kube-root-ca.crt"}
        theirs = (name for name in listed - own if "-token-" not in name)
        return sorted(name for name in theirs if f"/{RECORD}" not in name)

    def records(self):
        """Return the Secrets in which the driver keeps what it has applied."""
        return self.all("Secret", labelSelector=SEQUENCE)

    def by_kubectl(self, *arguments):
        """Change something in the namespace, as a person would."""
        return self.kubectl("-n", self.namespace, *arguments)

    def kubectl(self, *arguments, **options):
        command = [programs.kubectl(), f"--kubeconfig={self.cluster.kubeconfig}"]
        command += [f"--cache-dir={self.host.directory / 'kubectl'}", *arguments]
        return subprocess.run(
            command, check=True, capture_output=True, **options
        ).stdout

    def vim(self, url=None, name=None, **credentials):
        credentials = credentials or {"bearer_token": self.cluster.token}
        credentials.setdefault("ssl_ca_cert", self.api.ca)
        return self.host.vnfm.register_vim(
            url or self.cluster.url, name=name, **credentials
        )

    def proxy(self):
        """Return a fault proxy; its ``vim`` leads through it."""
        proxy = self.enter_context(FaultProxy(self.cluster))
        proxy.vim = self.vim(proxy.url)
        proxy.requests.clear()
        return proxy

    def serve(self, respond):
        """Serve HTTP on loopback. ``respond`` turns a handler into a body."""
        return self.enter_context(serving(respond))

    def onboard(self, files):
        return self.host.vnfm.onboard(packer.zipped(files), self.host.log)

    def package(self, *files, vdus=None):
        """Onboard files 1.yaml, 2.yaml and so on. ``vdus`` maps names to replicas."""
        artifacts = dict(zip(paths_of(files), map(as_bytes, files), strict=True))
        workloads = [packer.Workload(*entry) for entry in (vdus or {}).items()]
        package, _ = packer.package_files(secrets.token_hex(8), artifacts, workloads)
        return self.onboard(package)

    def cnf(self, *files, vdus=None, vim=None, **params):
        vnfd_id, params = (
            self.package(*files, vdus=vdus),
            {FILES: paths_of(files), **params},
        )
        return Cnf(self, vnfd_id, defined_in(*files), vim=vim, **params)


@contextlib.contextmanager
def serving(respond):
    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self):
            self.body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            self.status, self.extra = 200, {}
            data = respond(self)
            self.send_response(404 if data is None else self.status)
            for name, value in {
                "Content-Type": "application/json",
                **self.extra,
            }.items():
                self.send_header(name, value)
            self.end_headers()
            with contextlib.suppress(OSError):
                for chunk in [data or b""] if isinstance(data, bytes | None) else data:
                    self.wfile.write(chunk)

        do_GET = do_POST = answer

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class Cnf:
    """One VNF instance. A parameter of None is left out of its request."""

    def __init__(
        self, lab, vnfd_id, defined=(), *, flavour="simple", vim=None, **params
    ):
        self.lab, self.vnfd_id, self.defined, self.vim = lab, vnfd_id, defined, vim
        params = {"namespace": lab.namespace, **params}
        params = {key: value for key, value in params.items() if value is not None}
        self.request = {"flavourId": flavour, "additionalParams": params}
        self.instance = lab.vnfm.create_instance(vnfd_id)
        self.id = self.instance.id

    def twin(self, **params):
        """Return another instance of the same package."""
        params = {"namespace": None} | self.request["additionalParams"] | params
        return Cnf(self.lab, self.vnfd_id, self.defined, vim=self.vim, **params)

    def instantiate(self):
        return self.instance.instantiate(self.request, self.vim)

    def stored(self):
        namespace = self.request["additionalParams"].get("namespace")
        return [self.lab.api.find(obj, namespace) for obj in self.defined]

    def update(self, **update):
        """Send it as the guide does, with the id of any one VNFC."""
        return self.instance.update(*list(self.vnfcs().values())[:1], **update)

    def up(self):
        self.instantiate().completes()
        return self

    def down(self, leaving=(), **request):
        self.instance.terminate(**request).completes()
        self.assert_gone(leaving)

    def assert_all_there(self):
        assert self.defined
        recorded = {row["resource_identifier"] for row in self.rows()}
        for written, found in zip(self.defined, self.stored(), strict=True):
            assert found, written
            assert found["metadata"]["labels"][LABEL] == self.id
            assert uid(found) in recorded

    def assert_gone(self, leaving=()):
        """``leaving`` lists the Kind/name of other people's objects."""
        left = [f"{o['kind']}/{o['metadata']['name']}" for o in self.stored() if o]
        assert set(left + self.lab.contents()) == set(leaving)
        assert self.rows(with_records=True) == []
        assert not [s for s in self.lab.records() if self.id in s["metadata"]["name"]]

    def assert_refused(self, *phrases):
        """Instantiate must fail, say these things, and create nothing."""
        before = self.lab.contents()
        operation = self.instantiate()
        detail = operation.fails()
        assert_says(detail, *phrases)
        assert (self.lab.contents(), self.rows(with_records=True)) == (before, [])
        operation.rollback().expect("ROLLED_BACK")
        return detail

    def assert_fails_and_rolls_back(self, *phrases, leaving=()):
        operation = self.instantiate()
        detail = operation.fails()
        assert_says(detail, *phrases)
        operation.rollback().expect("ROLLED_BACK")
        self.assert_gone(leaving)
        return detail

    def rows(self, *, with_records=False):
        query = (
            "SELECT * FROM vnf_resources WHERE vnf_instance_id = :id AND deleted = 0"
        )
        if self.lab.lcm_api == "v2":
            query = "SELECT * FROM tacker_k8s_inventory WHERE vnf_instance_id = :id"
        rows = sql(self.lab.host, query, id=self.id)
        return [
            row
            for row in rows
            if with_records or not row["resource_name"].startswith(RECORD)
        ]

    def vnfcs(self):
        """Return VNFC ids by Pod name."""
        return {
            v["computeResource"]["resourceId"]: v["id"] for v in self.instance.vnfcs()
        }

    def assert_vnfcs_are_the_pods(self, count):
        running = [
            pod for pod in self.lab.pods() if pod["status"]["phase"] == "Running"
        ]
        listed = sorted(
            v["computeResource"]["resourceId"] for v in self.instance.vnfcs()
        )
        assert (listed, len(listed)) == (names(running), count)


def assert_says(text, *phrases):
    for phrase in phrases:
        assert phrase in text
