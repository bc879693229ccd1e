"""The manifests and `vorba k8s`, against a real API server with KubeRay's CRDs."""

import contextlib
import copy
import http.server
import json
import os
import shlex
import shutil
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from ray_pipeline.cli.main import main, parse
from ray_pipeline.cluster.kuberay import client
from ray_pipeline.cluster.kuberay.checks import pod_templates, problems
from ray_pipeline.cluster.kuberay.rayjob import make_rayjob
from ray_pipeline.cluster.kuberay.settings import Submission
from tests.cluster import servers

pytestmark = pytest.mark.cluster

K8S = servers.ROOT / "k8s"
BUILD = ["build", "s3://vorba/audio", "--out", "s3://vorba/corpus"]
SUBMIT = ["k8s", "submit", "--image", "vorba"]
CHECK = ["create", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f", "-"]


@pytest.fixture(scope="module")
def cluster(request, program, tmp_path_factory):
    crds = os.environ.get("KUBERAY_CRDS") or request.getfixturevalue("shared") / "kuberay-crds"
    with servers.kubernetes_server(tmp_path_factory.mktemp("kubernetes"), program) as cluster:
        for kind in ("rayclusters", "rayjobs"):
            cluster.kubectl("apply", "--server-side", "-f", Path(crds) / f"ray.io_{kind}.yaml")
        servers.wait_until(
            lambda: not cluster.kubectl("get", "rayjobs,rayclusters", check=False).returncode,
            "the CRDs",
        )
        for name in ("namespace", "rbac", "networkpolicy"):  # as the guide does
            cluster.kubectl("-n", "vorba", "apply", "-f", K8S / "base" / f"{name}.yaml")
        cluster.kubectl("-n", "vorba", "create", "serviceaccount", "default")
        yield cluster


@pytest.fixture(scope="module")
def submitter_config(cluster):
    token = cluster.kubectl("-n", "vorba", "create", "token", "vorba-submitter").stdout.strip()
    return cluster.kubeconfig(token, "submitter")


@pytest.fixture
def _as_submitter(submitter_config, monkeypatch):
    """The command has only the rights of the role in k8s/base."""
    monkeypatch.setenv("KUBECONFIG", str(submitter_config))
    monkeypatch.setattr(client, "POLL_S", 0.1)


def rendered(cluster, folder):
    return list(yaml.safe_load_all(cluster.kubectl("kustomize", folder).stdout))


def pods_of(manifest):
    """The pods that KubeRay would make, the autoscaler's container included."""
    spec = copy.deepcopy(manifest["spec"])
    ray = spec.get("rayClusterSpec", spec)
    templates = pod_templates(ray)
    security = ray["autoscalerOptions"]["securityContext"]
    templates["head"]["spec"]["containers"].append(
        {"name": "autoscaler", "image": "vorba", "securityContext": security}
    )
    if manifest["kind"] == "RayJob":
        templates["submitter"] = spec["submitterPodTemplate"]
    return [pod(group, template) for group, template in templates.items()]


def pod(name, template, **labels):
    metadata = template["metadata"] | {"name": name, "namespace": "vorba"}
    metadata["labels"] = metadata["labels"] | labels
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}


def set_status(cluster, kind, name, **status):
    patch = json.dumps({"status": status})
    cluster.kubectl(
        "-nvorba", "patch", kind, name, "--subresource=status", "--type=merge", "-p", patch
    )


def with_options(folder):
    """The A100 overlay with its optional components switched on."""
    shutil.copytree(K8S, folder / "k8s")
    file = folder / "k8s/overlays/a100/kustomization.yaml"
    file.write_text(file.read_text().replace("# - ../../components", "- ../../components"))
    return file.parent


@pytest.mark.parametrize("overlay", ["cpu-trial", "a100", "a100 with spot nodes and a volume"])
def test_an_overlay_passes_strict_validation_and_restricted_pod_security(
    cluster, overlay, tmp_path
):
    folder = with_options(tmp_path) if " " in overlay else K8S / "overlays" / overlay
    objects = rendered(cluster, folder)
    cluster.kubectl("apply", *CHECK[1:], objects=objects)

    (standing,) = [item for item in objects if item["kind"] == "RayCluster"]
    jobs = [item for item in objects if item["kind"] == "RayJob"]
    assert jobs
    assert [problem for item in (standing, *jobs) for problem in problems(item)] == []
    cluster.kubectl(*CHECK, objects=[pod for item in (standing, *jobs) for pod in pods_of(item)])
    for job in jobs:
        assert job["spec"]["rayClusterSpec"] == standing["spec"]
        _, script, *arguments = shlex.split(job["spec"]["entrypoint"])
        assert (servers.ROOT / script).is_file()
        assert parse([Path(script).stem, *arguments]).run


def test_the_command_and_the_manifests_give_the_same_job(cluster, tmp_path):
    objects = rendered(cluster, with_options(tmp_path))
    (job,) = [item for item in objects if item["metadata"]["name"] == "vorba-build"]
    submission = Submission(
        image="registry.example.com/vorba:0.1.0-gpu",
        cpu_image="registry.example.com/vorba:0.1.0-cpu",
        gpus=8,
        cpu_workers=4,
        head_memory_gb=32,
        gpu_nodes={"nvidia.com/gpu.product": "NVIDIA-A100-SXM4-80GB"},
        spot=True,
        volume="vorba-data",
    )
    assert make_rayjob("build", BUILD[1:], submission)["spec"] == job["spec"] | {"suspend": False}


def test_the_dashboard_passes_validation(cluster):
    objects = rendered(cluster, K8S / "monitoring")
    (dashboard,) = [item for item in objects if item["kind"] == "ConfigMap"]
    cluster.kubectl(*CHECK, objects=[dashboard])


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--gpus 0 --cpu-workers 3 --retries 0 --deadline-hours 0.5",
        "--gpus 16 --gpus-per-worker 8 --cpu-workers 0 --spot --gpu-node pool=a100 --secret a "
        "--secret b --pull-secret c --service-account default --s3-endpoint http://s3:8333 "
        "--volume data --head-memory-gb 64 --cpu-image small --recipe RECIPE",
    ],
)
def test_what_the_command_makes_passes_too(cluster, options, tmp_path, capsys):
    (tmp_path / "mine.yaml").write_text("extends: laptop\n")
    options = options.replace("RECIPE", str(tmp_path / "mine.yaml")).split()
    assert main([*SUBMIT, "--dry-run", *BUILD, *options]) == 0
    rayjob = yaml.safe_load(capsys.readouterr().out)
    cluster.kubectl(*CHECK, objects=[rayjob, *pods_of(rayjob)])


def test_the_server_does_refuse_a_misspelt_field_and_a_pod_that_may_be_root(cluster):
    rayjob = make_rayjob("build", [], Submission(image="vorba"))
    head = pods_of(rayjob)[0]
    del head["spec"]["securityContext"]["runAsNonRoot"]
    rayjob["spec"]["backofLimit"] = 1
    refusal = cluster.kubectl(*CHECK, objects=[rayjob, head], check=False).stderr
    assert 'unknown field "spec.backofLimit"' in refusal
    assert 'violates PodSecurity "restricted' in refusal


@pytest.mark.parametrize(
    ("account", "action"),
    [
        ("vorba", "list pods"),
        ("vorba-submitter", "get secrets"),
        ("vorba-submitter", "create pods"),
    ],
)
def test_the_accounts_have_no_rights_to_spare(cluster, account, action):
    who = f"--as=system:serviceaccount:vorba:{account}"
    answer = cluster.kubectl("-nvorba", "auth", "can-i", *action.split(), who, check=False)
    assert answer.stdout.strip() == "no"


@pytest.mark.usefixtures("_as_submitter")
def test_a_submitted_job_has_a_status_that_says_why_it_waits(cluster, capsys):
    assert main([*SUBMIT, "--name", "waiting", *BUILD]) == 0
    assert main([*SUBMIT, "--name", "waiting", *BUILD]) == 2
    assert main(["k8s", "status"]) == 0
    printed = capsys.readouterr()
    assert "already exists" in printed.err
    assert ["waiting", "New"] in [line.split()[:2] for line in printed.out.splitlines()]

    stored = json.loads(cluster.kubectl("-nvorba", "get", "rayjob", "waiting", "-ojson").stdout)
    gpu = pod_templates(stored["spec"]["rayClusterSpec"])["gpu"]
    cluster.kubectl("create", "-f-", objects=[pod("gpu-0", gpu, **{"ray.io/cluster": "c"})])
    no_room = {"type": "PodScheduled", "status": "False", "message": "Insufficient nvidia.com/gpu"}
    set_status(cluster, "pod", "gpu-0", conditions=[no_room])
    set_status(cluster, "rayjob", "waiting", jobDeploymentStatus="Running", rayClusterName="c")
    assert main(["k8s", "status", "waiting"]) == 0
    printed = capsys.readouterr().out
    assert "Running" in printed
    assert "Insufficient nvidia.com/gpu" in printed


@pytest.mark.usefixtures("_as_submitter")
@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["k8s", "status", "nothing"], 2, "not found"),
        (["k8s", "status", "--context", "other"], 2, "KUBECONFIG"),
        ([*SUBMIT, "-n", "default", *BUILD], 1, "vorba-submitter"),
    ],
)
def test_a_refusal_is_explained(arguments, status, cause, capsys):
    assert main(arguments) == status
    assert cause in capsys.readouterr().err


@contextlib.contextmanager
def node_with_log(cluster, name, lines):
    """A stand-in for a kubelet, from which the API server reads logs. Each stream breaks off."""
    served = []

    class Log(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            shown = list(enumerate(lines))
            self.send_response(200)
            self.end_headers()
            for second, line in shown:
                self.wfile.write(f"2030-01-01T00:00:{second:02}.000000000Z {line}\n".encode())
            served.append(len(shown))

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Log) as server:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(cluster.certificate, cluster.certificate.with_suffix(".key"))
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": server.server_port}},
        }
        node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": status}
        cluster.kubectl("create", "-f-", objects=[node])
        yield served
        server.shutdown()


@pytest.mark.usefixtures("_as_submitter")
@pytest.mark.parametrize(
    ("name", "phase", "outcome", "status"),
    [("good", "Complete", "SUCCEEDED", 0), ("bad", "Failed", "FAILED", 1)],
)
def test_follow_prints_each_line_once_and_ends_as_the_job_does(
    cluster, name, phase, outcome, status, capsys
):
    lines = ["ședința 1"]
    submitter = make_rayjob("build", [], Submission(image="vorba"))["spec"]["submitterPodTemplate"]
    submitter["spec"]["nodeName"] = name
    labels = {"batch.kubernetes.io/job-name": name}
    with node_with_log(cluster, name, lines) as served, ThreadPoolExecutor() as pool:
        cluster.kubectl("create", "-f-", objects=[pod(name, submitter, **labels)])
        following = pool.submit(main, [*SUBMIT, "--name", name, "--follow", *BUILD])
        try:
            servers.wait_until(lambda: len(served) > 1 or following.done(), "two log requests")
            lines.append("the last line")
        finally:
            set_status(cluster, "rayjob", name, jobDeploymentStatus=phase, jobStatus=outcome)
        assert following.result() == status
    assert capsys.readouterr().out.splitlines() == [name, *lines]
