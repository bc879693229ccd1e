"""Settings for fetching remote recordings and pages."""

from pydantic import Field

from ray_pipeline.settings import Settings


class DownloadSettings(Settings):
    """How recordings named by URL are fetched."""

    per_host: int = Field(default=2, ge=1, le=64)
    """Downloads from one host at a time, counted over the whole cluster."""
    interval_s: float = Field(default=0.25, ge=0, le=3600)
    """The least time between the starts of two downloads from one host."""
    timeout_s: float = Field(default=60.0, gt=0, le=3600)
    """How long a server may stay silent before the attempt is given up."""
    max_hours: float = Field(default=6.0, gt=0, le=168)
    """How long one download may take in all."""
    max_gb: float = Field(default=20.0, gt=0, le=1000)
    """The most that is fetched for one recording, video included."""
    retries: int = Field(default=3, ge=0, le=20)
    """Further attempts after a time-out, a broken connection, 429 or 5xx."""
    backoff_s: float = Field(default=2.0, ge=0, le=600)
    """The wait before the first retry. It doubles each time; a longer Retry-After wins."""
    old_ciphers: bool = False
    """Also accept the weaker TLS ciphers of old servers. Certificates are still verified."""
