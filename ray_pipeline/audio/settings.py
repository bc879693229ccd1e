"""Settings of decoding. Changing one changes the pieces, so the audio is read again."""

from pydantic import Field

from ray_pipeline.settings import Settings


class AudioSettings(Settings):
    keep_source_rate: bool = False
    """Store clips at the source's own sample rate instead of 16 kHz."""
    piece_max_s: float = Field(600.0, ge=10, le=1800)
    """The longest unit of work. A longer recording is divided in its pauses."""
    loudness_lufs: float | None = Field(-23.0, ge=-50, le=-5)
    """EBU R128 target, reached by one gain per piece that never clips. Null keeps the level."""
    speech_threshold: float = Field(0.5, ge=0.05, le=0.95)
    """The voice activity probability at which speech starts."""
    min_pause_s: float = Field(0.2, ge=0.1, le=5)
    """A pause of this length ends a span of speech."""
    min_speech_s: float = Field(0.1, ge=0.01, le=5)
    """Shorter bursts are not speech."""
