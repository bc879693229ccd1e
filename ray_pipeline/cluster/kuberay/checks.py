"""Mistakes that KubeRay's CRDs accept, and that would otherwise show as a job that never starts."""

import re
from collections.abc import Iterator
from typing import Any, TypeAlias

Manifest: TypeAlias = dict[str, Any]

LONGEST_NAME = {"RayJob": 47, "RayCluster": 53}
SUBMISSION_MODES = ("K8sJobMode", "HTTPMode", "InteractiveMode", "SidecarMode")
GPU = "nvidia.com/gpu"
_NAME = re.compile(r"[a-z]([a-z0-9-]*[a-z0-9])?")
_LABEL_PART = r"[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?"
_NODE_LABEL = re.compile(rf"([a-z0-9.-]+/)?{_LABEL_PART}=({_LABEL_PART})?")


def problems(manifest: Manifest) -> list[str]:
    """What is wrong with a RayJob or a RayCluster, in plain words."""
    kind, name, spec = manifest["kind"], manifest["metadata"]["name"], manifest["spec"]
    found = []
    if not _NAME.fullmatch(name) or len(name) > LONGEST_NAME[kind]:
        found.append(
            f"name {name!r}: start with a letter, and use at most {LONGEST_NAME[kind]} "
            "lower-case letters, digits and hyphens"
        )
    if kind == "RayJob":
        found += _job_problems(spec)
        spec = spec.get("rayClusterSpec")
    return found + list(_cluster_problems(spec)) if spec else found


def pod_templates(cluster: Manifest) -> dict[str, Manifest]:
    """A RayCluster specification's pod templates, by group."""
    workers = {
        group["groupName"]: group["template"] for group in cluster.get("workerGroupSpecs", [])
    }
    return {"head": cluster["headGroupSpec"]["template"], **workers}


def _job_problems(spec: Manifest) -> Iterator[str]:
    if spec.get("submissionMode", "K8sJobMode") not in SUBMISSION_MODES:
        yield f"submissionMode must be one of {', '.join(SUBMISSION_MODES)}"
    if not spec.get("entrypoint", "").strip():
        yield "the job has no entrypoint"
    if not spec.get("rayClusterSpec") and not spec.get("clusterSelector"):
        yield "the job has no cluster"
    if spec.get("suspend") and not spec.get("shutdownAfterJobFinishes"):
        yield "a suspended job needs shutdownAfterJobFinishes"
    if spec.get("activeDeadlineSeconds", 1) <= 0:
        yield "activeDeadlineSeconds must be positive"
    if submitter := spec.get("submitterPodTemplate"):
        if submitter["spec"].get("restartPolicy") not in ("Never", "OnFailure"):
            yield "submitter: restartPolicy must be Never or OnFailure"
        yield from _pod_problems("submitter", submitter["spec"])


def _cluster_problems(cluster: Manifest) -> Iterator[str]:
    if not cluster.get("rayVersion"):
        yield "token authentication needs rayVersion"
    groups = cluster.get("workerGroupSpecs", [])
    templates = pod_templates(cluster)
    if len(templates) != len(groups) + 1:
        yield "two worker groups have the same name"
    for group in groups:
        if not group["minReplicas"] <= group.get("replicas", 0) <= group["maxReplicas"]:
            yield f"{group['groupName']}: replicas must lie between minReplicas and maxReplicas"
    for name, template in templates.items():
        yield from _pod_problems(name, template["spec"])
    most_gpus = sum(group["maxReplicas"] * _gpus(group["template"]["spec"]) for group in groups)
    for variable in templates["head"]["spec"]["containers"][0].get("env", []):
        if variable["name"] == "VORBA_MAX_GPUS" and variable.get("value") != str(most_gpus):
            yield f"VORBA_MAX_GPUS must be {most_gpus}, which is what the groups can grow to"


def _pod_problems(group: str, pod: Manifest) -> Iterator[str]:
    volumes = {volume["name"] for volume in pod.get("volumes", [])}
    for key, value in pod.get("nodeSelector", {}).items():
        if not _NODE_LABEL.fullmatch(f"{key}={value}"):
            yield f"{group}: {key}={value} is not a valid node label"
    for container in pod["containers"]:
        if not _NAME.fullmatch(container["name"]):
            yield f"{group}: {container['name']!r} is not a valid container name"
        if not container.get("image"):
            yield f"{group}: a container has no image"
        for mount in container.get("volumeMounts", []):
            if mount["name"] not in volumes:
                yield f"{group}: there is no volume {mount['name']!r} to mount"
        amounts = container.get("resources", {})
        if not {"cpu", "memory"} <= amounts.get("limits", {}).keys():
            yield f"{group}: set CPU and memory limits, or Ray takes the whole node as its own"
        if GPU in amounts.get("requests", {}) and int(amounts["requests"][GPU]) != _gpus(pod):
            yield f"{group}: the GPU request and limit must be equal"


def _gpus(pod: Manifest) -> int:
    return int(pod["containers"][0].get("resources", {}).get("limits", {}).get(GPU, 0))
