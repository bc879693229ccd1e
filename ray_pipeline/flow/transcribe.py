"""`vorba transcribe`: recordings of any length to timed words, and those to files."""

import functools
import logging
import os
import posixpath
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from pydantic import Field

from ray_pipeline.asr.models import model_revision, portable_name
from ray_pipeline.asr.readers import load_reader
from ray_pipeline.asr.settings import ReaderSettings
from ray_pipeline.asr.subtitles import Format, Transcript, render
from ray_pipeline.audio.pieces import read_pieces
from ray_pipeline.audio.settings import AudioSettings
from ray_pipeline.cluster.session import cluster_address, ray_session
from ray_pipeline.errors import UsageError
from ray_pipeline.flow import stages
from ray_pipeline.flow.packs import Pack, Work, grouped
from ray_pipeline.flow.plan import CPU_PACK_S, MOST_THREADS
from ray_pipeline.flow.progress import OnProgress, Progress
from ray_pipeline.recipes.loading import validated
from ray_pipeline.recipes.resources import ResourceSettings
from ray_pipeline.records import Ending, Piece, Reason, Recording, Seconds
from ray_pipeline.settings import Settings
from ray_pipeline.sources.inventory import describe, list_inputs
from ray_pipeline.sources.settings import InputSettings
from ray_pipeline.storage import Location

logger = logging.getLogger(__name__)


class TranscriptionSettings(Settings):
    language: str = Field("ro", min_length=2)
    """The language that is spoken."""
    reader: dict[str, Any] = Field({"check_language": False})
    """The reader's settings, other than its model."""
    audio: AudioSettings = AudioSettings()
    resources: ResourceSettings = ResourceSettings()

    @property
    def needs_ray(self) -> bool:
        """One device is as fast without it, and starts sooner."""
        return bool(cluster_address() or self.resources.cpus or self.resources.gpus is not None)


def pinned_reader(model: str, options: Mapping[str, Any]) -> ReaderSettings:
    """The model's settings with its exact revision. A missing or gated model raises."""
    tree = {**options, "model": portable_name(model)}
    reader = validated(ReaderSettings, tree, "--set reader")
    return reader.model_copy(update={"revision": model_revision(reader.model, reader.revision)})


def list_audio(sources: Sequence[str | os.PathLike[str]]) -> list[Recording]:
    """A row per file, with its duration or the reason why it is no audio."""
    listed = [row for row in list_inputs(list(map(str, sources))) if row.reason != Reason.JUNK]
    if not listed:
        raise UsageError(f"there is no audio file in {', '.join(map(str, sources))}")
    rows = describe(listed, [], InputSettings(chapters=False))
    return [replace(row, id=row.uri) for row in rows]  # a copy gets its own transcript


def transcribe(
    recordings: Sequence[Recording],
    model: str,
    settings: TranscriptionSettings | None = None,
    *,
    on_progress: OnProgress | None = None,
) -> Iterator[Transcript]:
    """A transcript per row of `list_audio`, as soon as it is whole. A bad file's has `failure`."""
    settings = settings or TranscriptionSettings()
    reader = pinned_reader(model, settings.reader)
    blank = Transcript("", model, settings.language)
    for row in recordings:
        if row.reason:
            yield replace(blank, audio=row.uri, failure=row.detail or row.reason)
    work = [Work(row) for row in recordings if not row.reason]
    if not work:
        return
    total_s, done_s, started = sum(each.seconds for each in work), 0.0, time.monotonic()
    pieces: dict[str, dict[int, Piece]] = defaultdict(dict)
    endings: dict[str, Ending] = {}
    for pack in (_read_on_ray if settings.needs_ray else _read_here)(work, reader, settings):
        done_s += pack.audio_s
        if on_progress:
            on_progress(Progress(done_s, max(done_s, total_s), time.monotonic() - started))
        for piece in pack.pieces:
            pieces[piece.recording_id][piece.index] = replace(piece, sound=None)
        endings |= {ending.recording_id: ending for ending in pack.endings}
        for uri in [uri for uri, ending in endings.items() if len(pieces[uri]) >= ending.pieces]:
            yield _transcript(replace(blank, audio=uri), pieces.pop(uri), endings.pop(uri))


def output_stems(
    recordings: Sequence[Recording], out: Location, formats: Iterable[Format]
) -> dict[str, Location]:
    """Where each recording's files go, short of their extension. Folders keep their shape."""
    paths = {row.uri: Location(row.uri).path.lstrip("/") for row in recordings}
    root = posixpath.commonpath([posixpath.dirname(path) for path in paths.values()])
    stems = {row.uri: posixpath.splitext(paths[row.uri])[0] for row in recordings if not row.reason}
    sharing = Counter(stem.lower() for stem in stems.values())
    places = {
        uri: out / (paths[uri] if sharing[stem.lower()] > 1 else stem)[len(root) :].lstrip("/")
        for uri, stem in stems.items()
    }
    for uri, place in places.items():
        for each in formats if place.uri == posixpath.splitext(uri)[0] else ():
            if (file := Location(f"{place}.{each}")).exists():
                raise UsageError(f"{file} may be the audio's own label; remove it, or change --out")
    return places


def write_transcript(transcript: Transcript, stem: Location, formats: Iterable[Format]) -> None:
    for each in formats:
        Location(f"{stem}.{each}").write(render(transcript, each).encode())


def _transcript(blank: Transcript, pieces: Mapping[int, Piece], ending: Ending) -> Transcript:
    in_order = [pieces[index] for index in sorted(pieces)]
    foreign_s = sum(span.duration for piece in in_order for span in piece.foreign)
    warnings = ending.warnings
    if foreign_s:
        warnings += (f"{foreign_s:.0f} s sound like another language, and have no words",)
    if ending.reason == Reason.NO_SPEECH:
        warnings += (ending.detail or ending.reason,)
    elif ending.reason:
        return replace(blank, failure=ending.detail or ending.reason)
    words = tuple(word for piece in in_order for word in piece.words)
    return replace(blank, duration=ending.duration, words=words, warnings=warnings)


def _decode(work: Iterable[Work], audio: AudioSettings, pack_s: Seconds) -> Iterator[Pack]:
    pieces: list[Piece] = []
    endings: list[Ending] = []
    seconds = 0.0
    for each in work:
        for item in read_pieces(each.recording, audio):
            if isinstance(item, Ending):
                endings.append(item)
                continue
            if pieces and seconds + item.duration > pack_s:
                yield Pack(tuple(pieces), tuple(endings))
                pieces, endings, seconds = [], [], 0.0
            pieces.append(item)
            seconds += item.duration
    yield Pack(tuple(pieces), tuple(endings))


def _read_here(
    work: Sequence[Work], model: ReaderSettings, settings: TranscriptionSettings
) -> Iterator[Pack]:
    """A thread decodes the next pack while the model loads or reads."""
    packs = _decode(work, settings.audio, settings.resources.pack_s or CPU_PACK_S)
    with ThreadPoolExecutor(1) as decoder:
        upcoming = decoder.submit(next, packs, None)
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
        reader = load_reader(model, settings.language, threads=min(MOST_THREADS, cores or 1))
        while pack := upcoming.result():
            upcoming = decoder.submit(next, packs, None)
            yield replace(pack, pieces=tuple(stages.transcribe(pack.pieces, reader)))


def _read_on_ray(
    work: Sequence[Work], model: ReaderSettings, settings: TranscriptionSettings
) -> Iterator[Pack]:
    with ray_session():
        from ray_pipeline.flow.pools import plan_for_cluster
        from ray_pipeline.flow.transcribe_pool import check_inputs, read_on_pool

        plan = plan_for_cluster(["read"], settings.resources)
        check_inputs([each.recording.uri for each in work], model, settings.resources)
        pack_s = settings.resources.pack_s or plan.pack_s(sum(each.seconds for each in work))
        decode = functools.partial(_decode, audio=settings.audio, pack_s=pack_s)
        jobs = grouped(work, pack_s)
        yield from read_on_pool(jobs, decode, stages.transcribe, model, settings.language, plan)
