"""A real kubelet and containerd, in namespaces of their own. Needs root."""

import contextlib
import hashlib
import io
import json
import os
import platform
import subprocess
import sys
import tarfile
from pathlib import Path

from sandbox import programs
from sandbox.processes import python_module

IMAGE = "busybox:1.36"
NODE_ADDRESS = "10.88.0.1"
_CLIENT = """
import sys, urllib.request
for line in sys.stdin:
    try:
        url = f"http://{line.strip()}:{sys.argv[1]}/"
        print(urllib.request.urlopen(url, timeout=5).read().decode().strip())
    except OSError as error:
        print("failed:", error)
"""


def unavailable_because():
    return None if os.geteuid() == 0 else "a real kubelet needs root"


def _tar(files, links=()):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(data), 0o755
            archive.addfile(entry, io.BytesIO(data))
        for name in links:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, "busybox"
            archive.addfile(entry)
    return buffer.getvalue()


def _image(busybox):
    """Build the one image there is. It serves as the pause image too."""
    applets = subprocess.check_output([busybox, "--list"], text=True).split()
    links = [f"bin/{name}" for name in applets if name != "busybox"]
    layer = _tar({"bin/busybox": busybox.read_bytes()}, links)
    digest = f"sha256:{hashlib.sha256(layer).hexdigest()}"
    idle = ["sh", "-c", "trap exit TERM; sleep 9999999 & wait"]
    config = {
        "os": "linux",
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "config": {"Env": ["PATH=/bin"], "Cmd": idle},
        "rootfs": {"type": "layers", "diff_ids": [digest]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]
    return _tar(
        {
            "manifest.json": json.dumps(manifest).encode(),
            "config.json": json.dumps(config).encode(),
            "layer.tar": layer,
        }
    )


def _configure(directory, plugins):
    network = {
        "cniVersion": "1.0.0",
        "name": "sandbox",
        "type": "bridge",
        "bridge": "pods",
        "ipam": {"type": "host-local", "subnet": f"{NODE_ADDRESS[:-1]}0/16"},
    }
    kubelet = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "cgroupDriver": "cgroupfs",
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "failCgroupV1": False,
        "failSwapOn": False,
        "protectKernelDefaults": True,
        "makeIPTablesUtilChains": False,
        "enableServer": False,
        "healthzPort": 0,
        "resolvConf": "",
        "evictionHard": {"memory.available": "1Mi"},
        "imageGCHighThresholdPercent": 100,
        "volumePluginDir": "/run/volume-plugins",
        "authentication": {"webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
    }
    (directory / "cni").mkdir(parents=True)
    (directory / "cni/10-sandbox.conf").write_text(json.dumps(network))
    (directory / "kubelet.json").write_text(json.dumps(kubelet))
    (directory / "containerd.toml").write_text(f"""
version = 2
[plugins."io.containerd.internal.v1.opt"]
path = "/run/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{IMAGE}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "{plugins}"
conf_dir = "{directory}/cni"
""")


class RealNode:
    def __init__(self, control_plane):
        if reason := unavailable_because():
            raise RuntimeError(reason)
        processes = control_plane.processes
        directory = processes.directory / "node"
        debian = programs.debian("containerd", "runc", "busybox-static")
        busybox = next(debian.glob("**/bin/busybox"))
        _configure(directory, programs.conda("cni-plugins=1.3") / "lib/cni")
        (directory / "image.tar").write_bytes(_image(busybox))
        port, bridge = str(control_plane.port), directory / "api.sock"
        processes.start("node-relay", python_module("sandbox.relay", bridge, port))
        path = [debian / "usr/bin", debian / "usr/sbin", control_plane.programs]
        unshare = ["unshare", "--net", "--mount", "--pid", "--cgroup", "--uts", "--ipc"]
        self._process = processes.start(
            "node",
            [
                *unshare,
                *["--fork", "--kill-child", "--mount-proc"],
                *["sh", Path(__file__).with_name("real_node.sh")],
            ],
            PATH=os.pathsep.join([*map(str, path), os.environ["PATH"]]),
            NODE=directory,
            NODE_ADDRESS=NODE_ADDRESS,
            BUSYBOX=busybox,
            PYTHON=sys.executable,
            API_PORT=port,
            KUBECONFIG=control_plane.kubeconfig,
        )

    @property
    def _enter(self):
        return ["nsenter", f"--net=/proc/{self._process.pid}/ns/net"]

    def fetch(self, url):
        """GET from inside the node's network namespace, where the Pods are."""
        script = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1], "
        script += "timeout=10).read().decode(), end='')"
        return subprocess.check_output(
            [*self._enter, sys.executable, "-c", script, url],
            env={"PATH": os.environ["PATH"]},
            text=True,
        )

    @contextlib.contextmanager
    def client(self, port):
        """Yield a function that GETs from each of some addresses, failing or not."""
        with subprocess.Popen(
            [*self._enter, sys.executable, "-uc", _CLIENT, str(port)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"PATH": os.environ["PATH"]},
            text=True,
            bufsize=1,
        ) as process:

            def get(address):
                print(address, file=process.stdin)
                return process.stdout.readline().strip()

            yield lambda addresses: list(map(get, addresses))
