"""Settings of the inventory. Changing one hashes no file again."""

from pydantic import Field

from ray_pipeline.settings import Settings


class InputSettings(Settings):
    min_file_s: float = Field(0.0, ge=0)
    """Shorter files are rejected, unless they are pre-segmented."""
    presegmented: bool = False
    """Each file is one clip already; a .txt file of the same name is its transcript."""
    chapters: bool = True
    """Each chapter of an M4B, MP4 or Matroska file is a recording of its own."""
    speaker_from_folder: bool = False
    """The folder that holds a file names its speaker, unless a manifest does."""
