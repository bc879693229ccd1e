"""Settings of the crawl."""

from typing import Literal

from pydantic import Field

from ray_pipeline.settings import Settings
from ray_pipeline.sources.remote_settings import DownloadSettings

BASE_URL = "https://www.cdep.ro"


class CrawlSettings(Settings):
    chamber: Literal["deputies", "senate", "joint"] = "deputies"
    """Whose calendar of sittings is read."""
    interval_s: float = Field(default=1.0, ge=0, le=3600)
    """The time between requests. Under 1 it applies only to a mirror on a private network."""
    download: DownloadSettings = DownloadSettings()
    """Time-outs and retries, and the limits of `--check`."""
