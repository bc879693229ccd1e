"""Settings of where and how fast a job runs. None of them changes its result."""

from pydantic import Field

from ray_pipeline.settings import Settings


class ResourceSettings(Settings):
    cpus: int | None = Field(None, ge=1)
    """CPUs to plan for. Null takes what the cluster has."""
    gpus: int | None = Field(None, ge=0)
    """GPUs to plan for; an autoscaler is asked for those that are missing. Null takes what the
    cluster has or can grow to."""
    workers_per_gpu: int = Field(2, ge=1, le=8)
    """With several GPUs, the workers on each. Every one holds all the recipe's models, so a card
    with much less than 80 GB is better off with 1."""
    min_workers: int = Field(1, ge=1)
    """Refuse to start on capacity that holds fewer workers per model."""
    pack_s: float | None = Field(None, ge=1, le=7200)
    """Audio per model call. Null follows the hardware and the size of the job."""
    deadline_s: float | None = Field(None, ge=1)
    """A worker that spends longer on one pack is restarted. Null follows the hardware."""
    wait_s: float = Field(900.0, ge=0)
    """How long to wait for an autoscaler to bring the first worker."""
