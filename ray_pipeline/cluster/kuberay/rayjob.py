"""A RayJob for one job: the manifests' own specification, adjusted to a submission."""

import json
import re
import secrets
from collections.abc import Sequence
from importlib import resources
from typing import Any

import yaml

from ray_pipeline.cluster.kuberay.checks import Manifest, pod_templates, problems
from ray_pipeline.cluster.kuberay.entrypoint import RECIPE_FOLDER, entrypoint
from ray_pipeline.cluster.kuberay.settings import VOLUME_PATH, Submission
from ray_pipeline.errors import UsageError


def make_rayjob(job: str, arguments: Sequence[str], submission: Submission) -> Manifest:
    """The RayJob that runs `job` with these arguments on a cluster of its own."""
    command = entrypoint(job, arguments)
    cluster = _template("raycluster.yaml")["spec"]
    _size(cluster, submission)
    _configure_pods(cluster, submission)
    head = cluster["headGroupSpec"]["template"]
    _attach_recipes(head, command.recipes)

    spec = _template("rayjobs.yaml")["items"][0]["spec"]
    spec |= {"entrypoint": command.line, "suspend": False, "rayClusterSpec": cluster}
    _copy_from_head(spec["submitterPodTemplate"]["spec"], head["spec"])
    if submission.retries is not None:
        spec["backoffLimit"] = submission.retries
    if submission.deadline_hours is not None:
        spec["activeDeadlineSeconds"] = round(submission.deadline_hours * 3600)
    name = submission.name or f"vorba-{job}-{secrets.token_hex(3)}"
    manifest = {
        "apiVersion": "ray.io/v1",
        "kind": "RayJob",
        "metadata": {"name": name, "namespace": submission.namespace},
        "spec": spec,
    }
    if found := problems(manifest):
        raise UsageError("; ".join(found))
    return _unshared(manifest)


def _template(name: str) -> Manifest:
    return _unshared(yaml.safe_load(resources.files(__package__).joinpath(name).read_bytes()))


def _unshared(tree: Manifest) -> Manifest:
    """A copy in which what YAML anchors share can be changed in one place alone."""
    copy: Manifest = json.loads(json.dumps(tree))
    return copy


def _size(cluster: Manifest, submission: Submission) -> None:
    cpu, gpu = cluster["workerGroupSpecs"]
    cpu["maxReplicas"] = submission.cpu_workers
    gpu["maxReplicas"] = submission.gpus // submission.gpus_per_worker
    cluster["workerGroupSpecs"] = [group for group in (cpu, gpu) if group["maxReplicas"]]

    gpu_pod = gpu["template"]["spec"]
    for amounts in gpu_pod["containers"][0]["resources"].values():
        for name in ("cpu", "memory", "nvidia.com/gpu"):
            amounts[name] = _times(amounts[name], submission.gpus_per_worker)
    if submission.gpu_nodes:
        gpu_pod["nodeSelector"] = submission.gpu_nodes

    head = cluster["headGroupSpec"]["template"]["spec"]["containers"][0]
    _set_variable(head, "VORBA_MAX_GPUS", str(submission.gpus))
    if submission.head_memory_gb:
        for amounts in head["resources"].values():
            amounts["memory"] = f"{submission.head_memory_gb}Gi"


def _configure_pods(cluster: Manifest, submission: Submission) -> None:
    spot = _template("spot.yaml")["spec"]
    for group, template in pod_templates(cluster).items():
        pod = template["spec"]
        container = pod["containers"][0]
        container["image"] = (group != "gpu" and submission.cpu_image) or submission.image
        container["envFrom"] += [{"secretRef": {"name": name}} for name in submission.secrets]
        if submission.s3_endpoint:
            _set_variable(container, "AWS_ENDPOINT_URL", submission.s3_endpoint)
        if submission.service_account:
            pod["serviceAccountName"] = submission.service_account
        if submission.pull_secrets:
            pod["imagePullSecrets"] = [{"name": name} for name in submission.pull_secrets]
        if submission.volume:
            claim = {"persistentVolumeClaim": {"claimName": submission.volume}}
            _mount(pod, "data", VOLUME_PATH, claim)
        if submission.spot and group == "head":
            pod["affinity"] = spot["headAffinity"]
        elif submission.spot:
            pod |= {"affinity": spot["affinity"], "tolerations": spot["tolerations"]}


def _attach_recipes(head: Manifest, recipes: dict[str, str]) -> None:
    """Recipes ride in the head's annotations, so a job is one object and leaves no ConfigMap."""
    items = []
    for name, text in recipes.items():
        head["metadata"]["annotations"][f"vorba/{name}"] = text
        field = f"metadata.annotations['vorba/{name}']"
        items.append({"path": name, "fieldRef": {"fieldPath": field}})
    if items:
        _mount(head["spec"], "recipes", RECIPE_FOLDER, {"downwardAPI": {"items": items}})


def _copy_from_head(submitter: Manifest, head: Manifest) -> None:
    submitter |= {key: head[key] for key in ("securityContext", "imagePullSecrets") if key in head}
    submitter["containers"][0] |= {
        key: head["containers"][0][key] for key in ("image", "securityContext")
    }


def _mount(pod: Manifest, name: str, path: str, source: dict[str, Any]) -> None:
    pod["volumes"].append({"name": name, **source})
    pod["containers"][0]["volumeMounts"].append({"name": name, "mountPath": path})


def _set_variable(container: Manifest, name: str, value: str) -> None:
    entry = {"name": name, "value": value.replace("$", "$$")}  # Kubernetes expands $(NAME)
    container["env"] = [entry, *(other for other in container["env"] if other["name"] != name)]


def _times(quantity: str, factor: int) -> str:
    return re.sub(r"^\d+", lambda number: str(int(number[0]) * factor), quantity)
