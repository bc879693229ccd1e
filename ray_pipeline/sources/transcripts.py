"""The .txt file that holds the words of the audio file beside it."""

import posixpath
from dataclasses import replace

from ray_pipeline.audio.opening import open_recording
from ray_pipeline.records import Recording

MAX_BYTES = 1 << 20


def transcript_beside(audio: Recording) -> str | None:
    """None if there is none. Raises ValueError, naming the file, if it cannot be used."""
    path = audio.stored_at or audio.uri
    for stem in dict.fromkeys((posixpath.splitext(path)[0], path)):
        for name in (f"{stem}.txt", f"{stem}.TXT"):
            try:
                with open_recording(replace(audio, stored_at=name)) as file:
                    return _as_text(file.read(MAX_BYTES + 1), posixpath.basename(name))
            except FileNotFoundError:
                continue
            except (PermissionError, IsADirectoryError) as error:
                raise ValueError(f"{posixpath.basename(name)}: {error.strerror}") from None
    return None


def _as_text(content: bytes, name: str) -> str | None:
    if len(content) > MAX_BYTES:
        raise ValueError(f"{name} is over {MAX_BYTES >> 20} MB: too long for one clip's words")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{name} is not UTF-8; save it as UTF-8") from None
    return " ".join(text.split()) or None
