"""Real etcd, API server, controller manager and scheduler."""

import json
import secrets

from sandbox import certificates, programs
from sandbox.api import Api
from sandbox.processes import free_port, listens

VIM_USER = "tacker"


def start_etcd(processes):
    """Return its URL."""
    port = free_port()
    url, peer = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{free_port()}"
    command = [
        programs.conda("etcd=3.4.16") / "bin/etcd",
        "--data-dir=etcd",
        "--unsafe-no-fsync",
        f"--listen-client-urls={url}",
        f"--advertise-client-urls={url}",
        f"--listen-peer-urls={peer}",
    ]
    processes.start("etcd", command)
    processes.wait_until_up("etcd", lambda: listens(port))
    return url


class ControlPlane:
    """Only the VIM's user is audited, so the audit log shows what Tacker sent."""

    def __init__(self, processes, version=programs.NEWEST_KUBERNETES):
        self.processes = processes
        self.version = version
        self.minor = int(version.split(".")[1])
        self.directory = processes.directory
        self.programs = programs.kubernetes(version)
        self.tls = certificates.issue(self.directory)
        self.port = free_port()
        # Nobody listens on it but an AdmissionWebhook, which dials nothing.
        self.egress_socket = self.directory / "egress"
        self.url = f"https://127.0.0.1:{self.port}"
        self.token, self.password, admin = (secrets.token_hex(16) for _ in range(3))
        self._write(
            "tokens.csv",
            f"{admin},admin,admin,system:masters\n"
            f"{self.token},{VIM_USER},{VIM_USER},system:masters\n",
        )
        self.kubeconfig = self.write_kubeconfig("kubeconfig", self.url, admin)
        self.api = Api(self.kubeconfig)
        self._etcd = start_etcd(self.processes)
        self.start_api_server()
        self._start_controllers()

    def _write(self, name, content):
        path = self.directory / name
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def write_kubeconfig(self, name, url, token):
        cluster = {"server": url, "certificate-authority": str(self.tls.ca)}
        context = {"cluster": "sandbox", "user": "sandbox"}
        return self._write(
            name,
            {
                "apiVersion": "v1",
                "kind": "Config",
                "current-context": "sandbox",
                "clusters": [{"name": "sandbox", "cluster": cluster}],
                "users": [{"name": "sandbox", "user": {"token": token}}],
                "contexts": [{"name": "sandbox", "context": context}],
            },
        )

    def audit_log(self):
        lines = (self.directory / "audit.json").read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines]

    def _egress_to_nowhere(self):
        """Keep the API server from dialling webhooks and APIServices of test data."""
        dead_socket = {"uds": {"udsName": str(self.egress_socket)}}
        connection = {"proxyProtocol": "HTTPConnect", "transport": dead_socket}
        version, names = "v1beta1", ["cluster", "controlplane"]
        if self.minor < 18:
            dead_port = {"url": f"https://127.0.0.1:{free_port()}"}
            files = {"clientCert": self.tls.certificate, "clientKey": self.tls.key}
            dead_port |= {key: str(path) for key, path in files.items()}
            dead_port["caBundle"] = str(self.tls.ca)
            connection = {"type": "http-connect", "httpConnect": dead_port}
            version, names = "v1alpha1", ["cluster", "master"]
        return {
            "apiVersion": f"apiserver.k8s.io/{version}",
            "kind": "EgressSelectorConfiguration",
            "egressSelections": [{"name": n, "connection": connection} for n in names],
        }

    def start_api_server(self):
        audit = {
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["RequestReceived"],
            "rules": [{"level": "Metadata", "users": [VIM_USER]}],
        }
        egress = self._write("egress.json", self._egress_to_nowhere())
        command = [
            self.programs / "kube-apiserver",
            f"--etcd-servers={self._etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",
            f"--tls-cert-file={self.tls.certificate}",
            f"--tls-private-key-file={self.tls.key}",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={self.tls.key}",
            f"--service-account-signing-key-file={self.tls.key}",
            "--service-account-issuer=https://sandbox.invalid",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--allow-privileged=true",
            f"--egress-selector-config-file={egress}",
            f"--audit-policy-file={self._write('audit-policy.json', audit)}",
            "--audit-log-path=audit.json",
            "--audit-log-maxsize=100000",  # MB; a rotation would hide requests
        ]
        if self.minor >= 34:  # etcd 3.4 cannot serve streamed lists
            command.append("--feature-gates=WatchList=false")
        if self.minor < 20:
            command.append("--insecure-port=0")
        if self.minor < 19:
            line = f"{self.password},{VIM_USER},{VIM_USER},system:masters\n"
            command.append(f"--basic-auth-file={self._write('passwords.csv', line)}")
        self.processes.start("kube-apiserver", command)
        self.processes.wait_until_up(
            "kube-apiserver", lambda: self.api.answers("/readyz")
        )

    def _start_controllers(self):
        common = [
            f"--kubeconfig={self.kubeconfig}",
            "--secure-port=0",
            "--leader-elect=false",
            "--kube-api-qps=1000",
            "--kube-api-burst=1000",
            *(["--port=0"] if self.minor < 23 else []),
        ]
        manager = [
            self.programs / "kube-controller-manager",
            f"--service-account-private-key-file={self.tls.key}",
            f"--root-ca-file={self.tls.ca}",
            "--pvclaimbinder-sync-period=1s",
            f"--flex-volume-plugin-dir={self.directory / 'flex'}",
        ]
        scheduler = [self.programs / "kube-scheduler"]
        self.processes.start("kube-scheduler", scheduler + common)
        self.processes.start("kube-controller-manager", manager + common)
        account = "/api/v1/namespaces/default/serviceaccounts/default"
        self.processes.wait_until_up(
            "kube-controller-manager", lambda: self.api.answers(account)
        )
