"""Real servers on loopback: SeaweedFS, a Kubernetes API server, and Ray with several nodes."""

import contextlib
import json
import os
import random
import secrets
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import yaml

from ray_pipeline.cluster.environment import driver_environment, worker_environment
from ray_pipeline.cluster.session import private_home

ROOT = Path(__file__).parents[2]
PATIENCE_S = 300
# Below the ports that the kernel gives to outgoing connections, and above Ray's.
_ports = iter(random.SystemRandom().sample(range(20_000, 32_000), 12_000))
_ANY_PORT = (
    "min_worker_port",
    "max_worker_port",
    "node_manager_port",
    "dashboard_agent_listen_port",
)
# `ray start` adds no second node to a cluster that listens on loopback alone.
_NODE = """
import json, sys
from ray._private.node import Node
from ray._private.parameter import RayParams

options = json.loads(sys.argv[1])
node = Node(RayParams(**options), head=not options["gcs_address"])
print(node.gcs_address, flush=True)
sys.stdin.read()
"""


def free_port():
    for port in _ports:
        with contextlib.suppress(OSError), socket.socket() as trial:
            trial.bind(("127.0.0.1", port))
            return port
    raise AssertionError("no free port")


def wait_until(condition, what, errors=()):
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        with contextlib.suppress(*errors):
            if result := condition():
                return result
        time.sleep(0.1)
    raise AssertionError(f"gave up waiting for {what}")


def kill_family(pid):
    with contextlib.suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in (parent, *parent.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                process.kill()


@contextlib.contextmanager
def running(folder, program, *arguments):
    """A server whose output is in `folder`, for when a test fails."""
    with (folder / f"{Path(program).name}.log").open("wb") as log:
        process = subprocess.Popen([program, *arguments], cwd=folder, stdout=log, stderr=log)
    try:
        yield process
    finally:
        kill_family(process.pid)
        process.wait()


@contextlib.contextmanager
def s3_server(folder, weed):
    """Yields the variables that reach a new S3 server, which checks signatures."""
    key, secret = f"key{secrets.token_hex(8)}", f"secret{secrets.token_hex(16)}"
    identity = {"name": "test", "credentials": [{"accessKey": key, "secretKey": secret}]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity | {"actions": ["Admin"]}]}))
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    arguments = [
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-dir=."),
        *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"),
        *("-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"),
        *("-master.volumeSizeLimitMB=256", "-volume.max=100", "-volume.minFreeSpace=100MiB"),
        *("-master.electionTimeout=1s", *(f"-{name}={port}" for name, port in ports.items())),
    ]
    with running(folder, weed, "server", *arguments):
        address = ("127.0.0.1", ports["s3.port"])
        wait_until(lambda: not socket.create_connection(address).close(), "S3", [OSError])
        yield {
            "AWS_ENDPOINT_URL": "http://{}:{}".format(*address),
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
        }
    for name, port in ports.items():  # no option moves these
        Path(f"/tmp/seaweedfs-{name.partition('.')[0]}-grpc-{port}.sock").unlink(missing_ok=True)


@dataclass(frozen=True)
class Kubernetes:
    folder: Path
    kubectl_path: str
    server: str

    def kubeconfig(self, token, name="admin"):
        cluster = {"server": self.server, "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        }
        path = self.folder / f"{name}.kubeconfig"
        path.write_text(yaml.safe_dump(config))
        return path

    @property
    def certificate(self):
        return self.folder / "apiserver.crt"

    def kubectl(self, *arguments, objects=(), check=True):
        """Run kubectl as the administrator, with `objects` on its standard input."""
        done = subprocess.run(
            [
                self.kubectl_path,
                f"--kubeconfig={self.folder / 'admin.kubeconfig'}",
                f"--cache-dir={self.folder / 'cache'}",
                *arguments,
            ],
            input="\n".join(map(json.dumps, objects)),
            capture_output=True,
            text=True,
        )
        assert not (check and done.returncode), done.stderr
        return done


@contextlib.contextmanager
def kubernetes_server(folder, program):
    """An API server with RBAC and pod security, and with no operator, scheduler or kubelet."""
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(
        forms.Encoding.PEM, forms.PrivateFormat.TraditionalOpenSSL, forms.NoEncryption()
    )
    (folder / "accounts.key").write_bytes(pem)
    token = secrets.token_hex(16)
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    store, peer, port = f"http://127.0.0.1:{free_port()}", free_port(), free_port()
    etcd = [
        *(f"--listen-client-urls={store}", f"--advertise-client-urls={store}"),
        f"--listen-peer-urls=http://127.0.0.1:{peer}",
    ]
    api = [
        *(f"--etcd-servers={store}", f"--secure-port={port}", "--cert-dir=."),
        *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"),
        *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24"),
        *("--token-auth-file=tokens.csv", "--authorization-mode=RBAC"),
        *("--service-account-issuer=test", "--service-account-key-file=accounts.key"),
        "--service-account-signing-key-file=accounts.key",
    ]
    cluster = Kubernetes(folder, program("kubectl"), f"https://127.0.0.1:{port}")
    cluster.kubeconfig(token)
    with running(folder, program("etcd"), *etcd), running(folder, program("kube-apiserver"), *api):
        wait_until(
            lambda: cluster.kubectl("get", "--raw=/readyz", check=False).stdout == "ok",
            "Kubernetes",
        )
        yield cluster


@dataclass(frozen=True)
class RayNode:
    process: subprocess.Popen
    address: str
    metrics_url: str

    def kill(self):
        """As when the machine goes: no process gets to say goodbye."""
        if self.process.poll() is None:
            kill_family(self.process.pid)
        self.process.communicate()


class RayCluster:
    """A head that takes no work and wants a token, and nodes that each have an empty cache."""

    def __init__(self, folder):
        self.folder = folder
        self._nodes = []
        self._variables = {
            **private_home(folder),
            **driver_environment(private=True),
            **worker_environment(),
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_SKIP_METRICS": "1",  # as in the manifests
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONPATH": str(ROOT),
            "RAY_health_check_period_ms": "1000",
            "RAY_metrics_report_interval_ms": "1000",
        }
        port = free_port()
        self.dashboard = f"http://127.0.0.1:{port}"
        head = self.add_node(
            "head",
            num_cpus=0,
            include_dashboard=True,
            dashboard_port=port,
            no_monitor=True,
            temp_dir=str(folder),
        )
        # As `ray start` does. Without it a job joins whichever Ray it finds on the machine.
        (folder / "ray_current_cluster").write_text(head.address)

    def add_node(self, name, **options):
        """Its processes run in a folder of their own, so /proc/self/cwd is the node's own disk."""
        disk = self.folder / name
        disk.mkdir()
        caches = {"VORBA_CACHE": str(disk / "cache"), "HF_HOME": str(disk / "hub")}
        metrics_port = free_port()
        options = {
            "node_ip_address": "127.0.0.1",
            "gcs_address": self._nodes[0].address if self._nodes else None,
            "object_store_memory": 500_000_000,
            "metrics_export_port": metrics_port,
            "include_log_monitor": False,
            "runtime_env_dir_name": f"uploads-{name}",  # a node unpacks them over any that it finds
            "num_gpus": 0,
            **dict.fromkeys(_ANY_PORT, 0),
            **options,
        }
        process = subprocess.Popen(
            [sys.executable, "-c", _NODE, json.dumps(options)],
            env=os.environ | self._variables | caches,
            cwd=disk,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        address = process.stdout.readline().strip()
        self._nodes.append(RayNode(process, address, f"http://127.0.0.1:{metrics_port}/metrics"))
        assert address, f"the node {name} did not start"
        return self._nodes[-1]

    def submit(self, *entrypoint, token=None, working_dir=ROOT):
        """Start the real `ray job submit`; its output is the job's log."""
        variables = os.environ | self._variables | {"RAY_ADDRESS": self.dashboard}
        upload = ["--working-dir", working_dir] if working_dir else []
        return subprocess.Popen(
            ["ray", "job", "submit", *upload, "--", *map(str, entrypoint)],
            env=variables | ({"RAY_AUTH_TOKEN": token} if token else {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, *entrypoint, **options):
        """A job's exit status and log."""
        return finish(self.submit(*entrypoint, **options))

    def close(self):
        for node in self._nodes:
            if node.process.returncode is None:
                node.kill()


def finish(job):
    try:
        log, _ = job.communicate(timeout=PATIENCE_S)
    except subprocess.TimeoutExpired:
        job.kill()
        log = f"{job.communicate()[0]}\nThe job did not end."
    return job.returncode, log[max(0, log.find("Running entrypoint")) :]
