"""Where and on what a job runs on Kubernetes."""

import re
from typing import Annotated, Self

from pydantic import Field, model_validator

from ray_pipeline.settings import Settings

DEFAULT_NAMESPACE = "vorba"
VOLUME_PATH = "/data"

Image = Annotated[str, Field(pattern=r"^\S+$")]
Label = Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$", max_length=63)]
ObjectName = Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$", max_length=253)]


class Submission(Settings):
    image: Image
    """The image that the job runs in."""
    cpu_image: Image | None = None
    """A smaller image for the pods that have no GPU."""
    name: str | None = None
    """The RayJob's name; by default the job's, with a random ending."""
    namespace: Label = DEFAULT_NAMESPACE
    """The namespace to run in."""
    gpus: int = Field(1, ge=0, le=4096)
    """The most GPUs to grow to; 0 runs on CPUs alone."""
    gpus_per_worker: int = Field(1, ge=1, le=16)
    """GPUs in one pod, which share one copy of the weights."""
    cpu_workers: int = Field(2, ge=0, le=4096)
    """The most CPU-only pods to grow to."""
    head_memory_gb: int | None = Field(None, ge=4, le=4096)
    """The head's memory, in GiB."""
    gpu_nodes: dict[str, str] = Field(default_factory=dict)
    """A label that the GPU pods' nodes must have."""
    spot: bool = False
    """Run the workers on spot nodes."""
    service_account: ObjectName | None = None
    """What the pods run as, for instance to get a cloud role."""
    secrets: tuple[ObjectName, ...] = ()
    """A Secret whose keys become environment variables, besides vorba-hub and vorba-s3."""
    pull_secrets: tuple[ObjectName, ...] = ()
    """A Secret that gives access to the image."""
    s3_endpoint: str | None = None
    """The S3 server's URL, as the pods reach it."""
    volume: ObjectName | None = None
    """A ReadWriteMany claim to mount at /data in every pod."""
    retries: int | None = Field(None, ge=0, le=100)
    """How often a failed job is resumed on a new cluster."""
    deadline_hours: float | None = Field(None, ge=0.01, le=24 * 365)
    """Stop the job after this long; submitting it again resumes it."""

    @model_validator(mode="after")  # a field's own validator would print its value
    def _has_plain_endpoint(self) -> Self:
        if self.s3_endpoint is not None and not re.fullmatch(r"https?://[^\s@]+", self.s3_endpoint):
            raise ValueError("write s3_endpoint as https://host:port; credentials go in a Secret")
        return self

    @model_validator(mode="after")
    def _has_usable_workers(self) -> Self:
        if not self.gpus and not self.cpu_workers:
            raise ValueError("with no GPUs and no CPU workers, nothing would do the work")
        if self.gpus % self.gpus_per_worker:
            raise ValueError("gpus must be a multiple of gpus_per_worker")
        return self
