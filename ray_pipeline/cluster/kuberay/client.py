"""Submit RayJobs, and read their state and logs, through the Kubernetes API."""

import contextlib
import json
import logging
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ray_pipeline.cluster.kuberay.checks import Manifest
from ray_pipeline.errors import UsageError, VorbaError

POLL_S = 3.0
TIMEOUT_S = 30.0
SILENT_LOG_S = 300.0  # then the log is opened again, in case its connection died unnoticed
OUTAGE_S = 600.0  # how long following a job outlasts an API server that does not answer
_RAYJOBS = {"group": "ray.io", "version": "v1", "plural": "rayjobs"}
_ENDED = ("Complete", "Failed", "ValidationFailed")

logger = logging.getLogger(__name__)


class UnreachableError(VorbaError):
    """The API server is down or busy, which may pass."""


@dataclass(frozen=True)
class JobState:
    name: str
    phase: str  # KubeRay's jobDeploymentStatus; New until the operator has seen the job
    job_status: str  # Ray's own
    failed_attempts: int
    created: str
    message: str
    cluster: str | None

    @property
    def has_ended(self) -> bool:
        return self.phase in _ENDED

    @property
    def has_succeeded(self) -> bool:
        return self.phase == "Complete" and self.job_status == "SUCCEEDED"


class KubeRay:
    """A connection to one namespace, by the kubeconfig or else by the pod's own account."""

    def __init__(self, namespace: str, context: str | None = None) -> None:
        try:
            from kubernetes import client
        except ImportError:
            raise UsageError("this needs the Kubernetes client: pip install 'vorba[k8s]'") from None
        connection = _connect(context)
        self.namespace = namespace
        self._objects = client.CustomObjectsApi(connection)
        self._core = client.CoreV1Api(connection)

    def submit(self, rayjob: Manifest) -> JobState:
        create = self._objects.create_namespaced_custom_object
        return _state(self._call(create, **_RAYJOBS, body=rayjob, field_validation="Strict"))

    def job(self, name: str) -> JobState:
        return _state(self._call(self._objects.get_namespaced_custom_object, **_RAYJOBS, name=name))

    def jobs(self) -> list[JobState]:
        found = self._call(self._objects.list_namespaced_custom_object, **_RAYJOBS)
        return sorted(map(_state, found["items"]), key=lambda job: job.created)

    def obstacles(self, job: JobState) -> list[str]:
        """Why the job's pods are not running: no room, a wrong image, a missing Secret."""
        pods = self._submitters(job.name)
        if job.cluster:
            pods += self._pods(f"ray.io/cluster={job.cluster}")
        return [f"pod {pod['metadata']['name']}: {why}" for pod in pods for why in _obstacles(pod)]

    def follow(self, name: str, show: Callable[[str], None]) -> JobState:
        """Pass each line of the job's log to `show`, through any retries, until the job ends."""
        last_stamps: dict[str, str] = {}
        told: set[str] = set()
        answered = time.monotonic()
        while True:
            try:
                job = self.job(name)
                attempt = f" (attempt {job.failed_attempts + 1})" * (not job.has_ended)
                for news in (f"{name}: {job.phase}{attempt}", *self.obstacles(job)):
                    if news not in told:
                        told.add(news)
                        logger.info("%s", news)
                for pod in self._submitters(name):
                    for line in self._new_lines(pod["metadata"]["name"], last_stamps):
                        show(line)
                if job.has_ended:
                    return job
                answered = time.monotonic()
            except UnreachableError:
                if time.monotonic() - answered > OUTAGE_S:
                    raise
            time.sleep(POLL_S)

    def _new_lines(self, pod: str, last_stamps: dict[str, str]) -> Iterator[str]:
        """A log is read from its start each time, so lines already shown are passed over."""
        import urllib3
        from kubernetes.client.exceptions import ApiException

        shown_until = last_stamps.get(pod, "")
        # The pod has not started, has gone, or the stream broke: the next round will tell.
        with contextlib.suppress(ApiException, urllib3.exceptions.HTTPError):
            log = self._core.read_namespaced_pod_log(
                pod,
                self.namespace,
                follow=True,
                timestamps=True,
                _preload_content=False,
                _request_timeout=(TIMEOUT_S, SILENT_LOG_S),
            )
            with contextlib.closing(log):
                for line in log if log.status == 200 else ():
                    stamp, _, text = line.decode(errors="replace").partition(" ")
                    if stamp > shown_until:
                        last_stamps[pod] = stamp
                        yield text.removesuffix("\n")

    def _submitters(self, name: str) -> list[Manifest]:
        return self._pods(f"batch.kubernetes.io/job-name={name}")

    def _pods(self, selector: str) -> list[Manifest]:
        pods = self._call(self._core.list_namespaced_pod, label_selector=selector).items
        plain = self._core.api_client.sanitize_for_serialization(pods)
        return sorted(plain, key=lambda pod: pod["metadata"]["creationTimestamp"])

    def _call(self, method: Callable[..., Any], **arguments: Any) -> Any:
        import urllib3
        from kubernetes.client.exceptions import ApiException

        try:
            return method(namespace=self.namespace, _request_timeout=TIMEOUT_S, **arguments)
        except ApiException as error:
            raise _refusal(error.status, error.body or error.reason) from error
        except urllib3.exceptions.HTTPError as error:
            host = self._core.api_client.configuration.host
            cause = getattr(error, "reason", error)
            raise UnreachableError(f"no answer from Kubernetes at {host}: {cause}") from error


def _connect(context: str | None) -> Any:
    from kubernetes import client, config

    logging.getLogger("urllib3").setLevel(logging.ERROR)  # it warns of every retry
    try:
        return config.new_client_from_config(os.environ.get("KUBECONFIG"), context)
    except config.ConfigException as error:
        if context or "KUBERNETES_SERVICE_HOST" not in os.environ:
            raise UsageError(
                f"no Kubernetes cluster is configured ({error}); set KUBECONFIG or --context"
            ) from None
    configuration = client.Configuration()
    config.load_incluster_config(configuration)
    return client.ApiClient(configuration)


def _refusal(status: int, body: str) -> VorbaError:
    try:
        message = json.loads(body)["message"]
    except (ValueError, KeyError, TypeError):
        if status == 404:
            return VorbaError("this cluster has no RayJobs: install the KubeRay operator")
        message = body
    if status == 404 and message.startswith("namespaces "):
        return UsageError(f"{message}: create it as docs/kubernetes.md says, or give --namespace")
    if status in (401, 403):
        return VorbaError(f"{message}: log in as somebody who has the role vorba-submitter")
    if status in (400, 404, 409, 422):
        return UsageError(message)
    return UnreachableError(f"Kubernetes answered {status}: {message}")


def _state(rayjob: Manifest) -> JobState:
    status = rayjob.get("status", {})
    return JobState(
        name=rayjob["metadata"]["name"],
        phase=status.get("jobDeploymentStatus") or "New",
        job_status=status.get("jobStatus", ""),
        failed_attempts=status.get("failed", 0),
        created=rayjob["metadata"]["creationTimestamp"],
        message=": ".join(filter(None, (status.get("reason"), status.get("message")))),
        cluster=status.get("rayClusterName"),
    )


def _obstacles(pod: Manifest) -> Iterator[str]:
    status = pod.get("status", {})
    for condition in status.get("conditions", []):
        if condition["type"] == "PodScheduled" and condition["status"] == "False":
            yield f"{condition.get('reason')}: {condition.get('message', '')}"
    for container in status.get("initContainerStatuses", []) + status.get("containerStatuses", []):
        for state in container.get("state", {}).values():
            reason = state.get("reason")
            if reason not in (None, "ContainerCreating", "PodInitializing", "Completed"):
                yield f"{reason}: {state.get('message', '')}".removesuffix(": ")
