"""`vorba diarize`: recordings of any length to RTTM files."""

import functools
import logging
import os
import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ray_pipeline.audio.settings import AudioSettings
from ray_pipeline.errors import UsageError
from ray_pipeline.flow.progress import OnProgress
from ray_pipeline.flow.recordings import run_model
from ray_pipeline.flow.transcribe import list_audio, output_stems
from ray_pipeline.recipes.pinning import pinned_speakers
from ray_pipeline.recipes.resources import ResourceSettings
from ray_pipeline.records import Piece, Reason
from ray_pipeline.settings import Settings
from ray_pipeline.speakers.rttm import SpeakerTurn, linked_turns, rttm
from ray_pipeline.speakers.settings import DiarizationSettings, SpeakerSettings
from ray_pipeline.speakers.stage import load_speaker_model
from ray_pipeline.storage import Location

logger = logging.getLogger(__name__)


class DiarizeSettings(Settings):
    diarization: DiarizationSettings = DiarizationSettings()
    speakers: SpeakerSettings = SpeakerSettings()
    """Only its distances apply: they link the pieces of a recording, and files."""
    audio: AudioSettings = AudioSettings()
    resources: ResourceSettings = ResourceSettings()


@dataclass(frozen=True, slots=True)
class Diarized:
    audio: str
    turns: tuple[SpeakerTurn, ...] = ()
    file: Location | None = None
    failure: str | None = None


def diarize(
    sources: Sequence[str | os.PathLike[str]],
    out: str | os.PathLike[str] | Location,
    settings: DiarizeSettings | None = None,
    *,
    link: bool = False,
    on_progress: OnProgress | None = None,
) -> list[Diarized]:
    """Write an RTTM file for each readable recording. `link` shares labels between them."""
    settings = settings or DiarizeSettings()
    if not settings.diarization.enabled:
        raise UsageError("diarization.model is null, and there is no embedder")
    recordings = list_audio(sources)
    stems = output_stems(recordings, Location.of(out), ["rttm"])
    models = pinned_speakers(settings.diarization, {})
    names = list(filter(None, (models.model, *(each.model for each in models.embedders))))
    load = functools.partial(_load, models)

    def written(group: dict[str, list[Piece]]) -> list[Diarized]:
        turns = linked_turns([p for uri in sorted(group) for p in group[uri]], settings.speakers)
        return [_write(uri, turns.get(uri, ()), Location(f"{stems[uri]}.rttm")) for uri in group]

    results: list[Diarized] = []
    waiting: dict[str, list[Piece]] = {}
    for row, pieces, ending in run_model(
        recordings, load, names, settings.audio, settings.resources, on_progress
    ):
        for problem in filter(None, (ending.detail or ending.reason, *ending.warnings)):
            logger.warning("%s: %s", row.uri, problem)
        if row.reason or ending.reason not in (None, Reason.NO_SPEECH):
            results.append(Diarized(row.uri, failure=ending.detail or ending.reason))
        elif link:
            waiting[row.uri] = pieces
        else:
            results += written({row.uri: pieces})
    return sorted(results + written(waiting), key=lambda result: result.audio)


def _write(audio: str, turns: tuple[SpeakerTurn, ...], file: Location) -> Diarized:
    name = posixpath.splitext(Location(audio).name)[0]
    file.write(rttm(name, turns).encode(errors="surrogateescape"))
    return Diarized(audio, turns, file)


def _load(settings: DiarizationSettings, threads: int) -> Callable[[Sequence[Piece]], list[Piece]]:
    return load_speaker_model(settings, threads=threads).diarize
