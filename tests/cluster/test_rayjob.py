"""What `vorba k8s submit` makes, with no server."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ray_pipeline.cli.main import main
from ray_pipeline.cluster.kuberay.checks import pod_templates, problems
from ray_pipeline.cluster.kuberay.entrypoint import RECIPE_FOLDER, SCRIPTS, entrypoint
from ray_pipeline.cluster.kuberay.rayjob import make_rayjob
from ray_pipeline.cluster.kuberay.settings import Submission
from ray_pipeline.recipes.recipe import load_recipe

ROOT = Path(__file__).parents[2]
BUILD = ["build", "s3://vorba/audio", "--out", "s3://vorba/corpus"]
HEAD = "spec.rayClusterSpec.headGroupSpec.template.spec"
GPU_GROUP = "spec.rayClusterSpec.workerGroupSpecs.1"


@pytest.fixture
def dry_run(capsys):
    def run(*arguments):
        assert main(["k8s", "submit", "--image", "vorba:gpu", "--dry-run", *arguments]) == 0
        return yaml.safe_load(capsys.readouterr().out)

    return run


def at(tree, path):
    for key in path.split("."):
        tree = tree[int(key) if key.isdigit() else key]
    return tree


@settings(max_examples=60)
@given(st.lists(st.lists(st.sampled_from([*"$()'\"\\`;&|*~ \n#șa", "$(X)", "$$"])).map("".join)))
@example(["$(RAY_AUTH_TOKEN)", "a; echo b", "", "it's $HOME", "trailing "])
def test_arguments_stay_arguments_through_kubernetes_and_the_submitters_shell(arguments):
    line = entrypoint("build", arguments).line.strip()
    expanded = re.sub(r"\$\$|\$\(\w+\)", "expanded", line)  # as in a container's arguments
    shell = subprocess.run(["bash", "-c", rf"printf '%s\0' {expanded} ;"], capture_output=True)
    assert shell.stdout.decode().split("\0")[:-1] == ["python", "jobs/build.py", *arguments]


def test_options_reach_every_pod_that_they_concern(dry_run):
    rayjob = dry_run(
        *("--gpus", "8", "--gpus-per-worker", "4", "--cpu-image", "vorba:cpu", "-n", "speech"),
        *BUILD,
        *("--secret", "extra", "--service-account", "reader", "--s3-endpoint", "http://s3:8333"),
    )
    assert rayjob["metadata"]["namespace"] == "speech"
    assert rayjob["spec"]["entrypoint"] == shlex.join(["python", "jobs/build.py", *BUILD[1:]])
    assert at(rayjob, f"{GPU_GROUP}.minReplicas") == 0
    assert at(rayjob, f"{GPU_GROUP}.maxReplicas") == 2
    assert at(rayjob, f"{GPU_GROUP}.template.spec.containers.0.resources.limits") == {
        "cpu": "40",
        "memory": "256Gi",
        "nvidia.com/gpu": "4",
    }
    templates = pod_templates(rayjob["spec"]["rayClusterSpec"])
    assert list(templates) == ["head", "cpu", "gpu"]
    for group, template in templates.items():
        (container,) = template["spec"]["containers"]
        assert container["image"] == ("vorba:gpu" if group == "gpu" else "vorba:cpu")
        assert container["envFrom"][1:] == [{"secretRef": {"name": "extra"}}]
        assert {"name": "AWS_ENDPOINT_URL", "value": "http://s3:8333"} in container["env"]
        assert template["spec"]["serviceAccountName"] == "reader"


def test_what_follows_a_double_dash_is_the_jobs_own(dry_run):
    rayjob = dry_run("doctor", "--gpus", "0", "--", "--", "s3://b/--gpus")
    assert rayjob["spec"]["entrypoint"] == "vorba doctor -- s3://b/--gpus"
    assert list(pod_templates(rayjob["spec"]["rayClusterSpec"])) == ["head", "cpu"]


@pytest.mark.parametrize("option", ["--recipe {}", "--recipe={}", "--rec {}"])
def test_a_local_recipe_and_those_it_extends_travel_with_the_job(dry_run, tmp_path, option):
    (tmp_path / "base.yaml").write_text("extends: laptop\nfilters: {min_s: 2.5}\n")
    (tmp_path / "mine.yaml").write_text("extends: base.yaml\nlanguage: en\n", encoding="utf-16")
    rayjob = dry_run(*BUILD, *option.format(tmp_path / "mine.yaml").split())

    head = rayjob["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]
    pod = tmp_path / "pod"
    pod.mkdir()
    assert at(head, "spec.containers.0.volumeMounts")[-1]["mountPath"] == RECIPE_FOLDER
    for item in head["spec"]["volumes"][-1]["downwardAPI"]["items"]:
        text = head["metadata"]["annotations"][item["fieldRef"]["fieldPath"].split("'")[1]]
        (pod / item["path"]).write_text(text.replace(RECIPE_FOLDER, str(pod)))
    shipped = pod / rayjob["spec"]["entrypoint"].rpartition(f"{RECIPE_FOLDER}/")[2]
    assert load_recipe(str(shipped)) == load_recipe(str(tmp_path / "mine.yaml"))


def test_every_recipe_of_an_experiment_travels_and_no_other_file(tmp_path):
    file = tmp_path / "mine.yaml"
    file.write_text("epochs: 1\n")
    arguments = f"--train-recipe xlsr {file} {file} --build-recipe={file} --recipe {file} {file}"
    command = entrypoint("experiment", arguments.split())
    assert len(command.recipes) == command.line.count(RECIPE_FOLDER) == 4
    assert command.words[-1] == str(file)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "name a job"),
        (["bild"], "no job 'bild'"),
        (["build", "audio", "--out", "s3://b/c"], "audio is a local path"),
        (["build", "s3://b/a", "--out", "/data/corpus"], "--volume"),
        (["--volume", "v", "build", "/data/a", "--out", "/data/../tmp"], "local path"),
        (["build", "s3://key:hunter2@b/a", "--out", "s3://b/c"], "AWS_ACCESS_KEY_ID"),
        ([*BUILD, "--recipe", "missing.yaml"], "no recipe"),
        ([*BUILD, "--set", "filters.min_secs=1"], "unknown setting"),
        (["--name", "x" * 48, *BUILD], "at most 47"),
        (["--name", "My_Job", *BUILD], "lower-case"),
        (["--gpus", "-1", *BUILD], "gpus"),
        (["--gpus", "0", "--cpu-workers", "0", *BUILD], "nothing would do the work"),
        (["--gpus", "3", "--gpus-per-worker", "2", *BUILD], "multiple"),
        (["--gpu-node", "a b=c", *BUILD], "node label"),
        (["--s3-endpoint", "minio:9000", *BUILD], "https://host:port"),
        (["--s3-endpoint", "http://key:hunter2@s3", *BUILD], "Secret"),
        (["--s3-endpoint", "key:hunter2@s3", *BUILD], "Secret"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_sent(arguments, cause, capsys):
    assert main(["k8s", "submit", "--image", "vorba", "--dry-run", *arguments]) == 2
    printed = capsys.readouterr()
    assert cause in printed.err
    assert "hunter2" not in printed.err
    assert not printed.out


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("spec.submissionMode", "K8sMode", "submissionMode"),
        ("spec.entrypoint", " ", "no entrypoint"),
        ("spec.activeDeadlineSeconds", 0, "positive"),
        ("spec.submitterPodTemplate.spec.restartPolicy", "Always", "restartPolicy"),
        ("spec.rayClusterSpec.rayVersion", "", "rayVersion"),
        (f"{GPU_GROUP}.minReplicas", 9, "between minReplicas and maxReplicas"),
        (f"{GPU_GROUP}.maxReplicas", 9, "VORBA_MAX_GPUS must be 9"),
        (f"{GPU_GROUP}.groupName", "cpu", "same name"),
        (f"{HEAD}.containers.0.name", "Ray_Head", "container name"),
        (f"{HEAD}.containers.0.image", "", "no image"),
        (f"{HEAD}.containers.0.resources", {}, "limits"),
        (f"{HEAD}.volumes", [], "no volume"),
    ],
)
def test_mistakes_that_the_crds_accept_are_caught(path, value, cause):
    rayjob = make_rayjob("build", [], Submission(image="vorba"))
    assert problems(rayjob) == []
    parent, _, key = path.rpartition(".")
    at(rayjob, parent)[key] = value
    assert any(cause in problem for problem in problems(rayjob))


def test_the_manifests_name_the_pinned_ray():
    cluster = yaml.safe_load((ROOT / "k8s/base/raycluster.yaml").read_text())
    pins = (ROOT / "constraints.txt").read_text().split()
    assert f"ray=={cluster['spec']['rayVersion']}" in pins


@pytest.mark.parametrize("job", SCRIPTS)
def test_each_job_script_documents_its_submit_line_and_fails_on_a_wrong_call(job):
    script = ROOT / "jobs" / f"{job}.py"
    assert f"ray job submit --working-dir . -- python jobs/{job}.py" in script.read_text()
    done = subprocess.run([sys.executable, script, "--no-such-option"], capture_output=True)
    assert done.returncode == 2
    assert b"usage:" in done.stderr


def test_the_dashboard_charts_every_metric_and_no_other():
    from ray_pipeline.cluster.metrics import COUNTERS

    dashboard = json.loads((ROOT / "k8s/monitoring/dashboard.json").read_text())
    queries = " ".join(query["expr"] for panel in dashboard["panels"] for query in panel["targets"])
    assert set(re.findall(r"\w*vorba_\w+", queries)) == {f"ray_{name}_total" for name in COUNTERS}
