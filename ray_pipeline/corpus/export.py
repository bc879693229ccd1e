"""Write a corpus as audio files and manifests, for other toolkits."""

import io
import logging
import os
import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import soundfile

from ray_pipeline.audio.decode import resample
from ray_pipeline.audio.encode import to_pcm
from ray_pipeline.audio.loudness import gain_to, loudness_lufs, peak_of
from ray_pipeline.corpus.files import is_written_by_vorba, write_json
from ray_pipeline.corpus.manifests import Exported, audio_file, manifest_name, open_manifest
from ray_pipeline.corpus.reading import Corpus, open_corpus, row_groups
from ray_pipeline.corpus.schema import SPLITS
from ray_pipeline.corpus.settings import FORMATS, ExportSettings
from ray_pipeline.corpus.summary import Amount
from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.storage import Location

logger = logging.getLogger(__name__)

_MARKER = ".vorba-export.json"  # hidden, or `datasets` would take it for data
_CLIP_FILE = re.compile(r"[0-9a-f]{16}-\d+-\d+\.(wav|flac)")
_ALL_LJSPEECH = "metadata.csv"
_NAMES_IN_ERROR = 20


def export(
    corpus: str | os.PathLike[str] | Location,
    out: str | os.PathLike[str] | Location,
    settings: ExportSettings,
) -> dict[str, Amount]:
    """The clips and seconds written, by split. An earlier export in `out` is replaced."""
    source, folder = open_corpus(corpus), Location.of(out)
    shards = _shards_with_clips(source, settings)
    _clear(folder)
    write_json(
        folder / _MARKER,
        {"generation": source.summary.generation, "settings": settings.model_dump()},
    )

    written, rates = {}, Counter[int]()
    with ThreadPoolExecutor() as pool:  # the codecs and the disk do not hold the interpreter
        for split, files in shards.items():
            save = partial(_save, settings, folder, split, source.language)
            amount = Amount(0, 0.0)
            with open_manifest(settings.format, folder, split) as append:
                for clips in _chosen_rows(files, settings):
                    saved, stored_rates = zip(*pool.map(save, clips), strict=True)
                    append(saved)
                    rates.update(stored_rates)
                    seconds = amount.seconds + sum(clip.duration for clip in saved)
                    amount = Amount(amount.count + len(saved), seconds)
            written[split] = amount
    if settings.format == "ljspeech":
        lists = [(folder / manifest_name("ljspeech", split)).read() for split in written]
        (folder / _ALL_LJSPEECH).write(b"".join(lists))
    _warn_of_rates(rates, settings.sample_rate)
    return written


def _chosen(clips: pa.Table, settings: ExportSettings) -> pa.Table:
    if settings.speakers:
        clips = clips.filter(pc.is_in(clips["speaker"], pa.array(settings.speakers)))
    if settings.min_bandwidth_hz:
        wide = pc.greater_equal(clips["bandwidth_hz"], settings.min_bandwidth_hz)
        clips = clips.filter(wide.fill_null(True))
    return clips


def _chosen_rows(
    shards: list[Location], settings: ExportSettings
) -> Iterator[list[dict[str, Any]]]:
    for shard in shards:
        for group in row_groups(shard):
            if len(clips := _chosen(group, settings)):
                yield clips.to_pylist()


def _shards_with_clips(corpus: Corpus, settings: ExportSettings) -> dict[str, list[Location]]:
    """Everything that can be wrong with the choice is found before a file is touched."""
    known = [speaker["speaker"] for speaker in corpus.summary.speakers if speaker["kept_clips"]]
    if unknown := [name for name in settings.speakers if name not in known]:
        listed = ", ".join(known[:_NAMES_IN_ERROR]) + (", …" if known[_NAMES_IN_ERROR:] else "")
        raise UsageError(
            f"{corpus.location} has no speaker {unknown[0]!r}; it has {listed or 'none'}"
        )
    if missing := [split for split in settings.splits if split not in corpus.splits]:
        has = ", ".join(corpus.splits) or "no clips"
        raise UsageError(f"{corpus.location} has no {missing[0]} split; it has {has}")
    shards = {
        split: [
            shard
            for shard in corpus.shards(split)
            if any(
                len(_chosen(g, settings)) for g in row_groups(shard, ["speaker", "bandwidth_hz"])
            )
        ]
        for split in settings.splits or corpus.splits
    }
    if not any(shards.values()):
        raise VorbaError(f"no clip of {corpus.location} matches that choice; nothing was written")
    return {split: files for split, files in shards.items() if files}


def _clear(folder: Location) -> None:
    """Remove an earlier export's files, manifests first, and nothing else."""
    if folder.filesystem.get_file_info(folder.path).is_file:
        raise UsageError(f"{folder} is a file; an export needs a folder")
    files = folder.files()
    if files and not is_written_by_vorba(folder / _MARKER):
        raise UsageError(
            f"{folder} is not empty and holds no earlier export; choose another folder"
        )
    names = [_ALL_LJSPEECH, *(manifest_name(form, split) for form in FORMATS for split in SPLITS)]
    manifests = {folder / name for name in names}.intersection(files)
    for file in (*manifests, *(file for file in files if _CLIP_FILE.fullmatch(file.name))):
        file.delete()


def _save(
    settings: ExportSettings, out: Location, split: str, language: str, clip: dict[str, Any]
) -> tuple[Exported, int]:
    """The exported clip, and the rate at which the corpus stores it."""
    audio = clip.pop("audio")["bytes"]
    with soundfile.SoundFile(io.BytesIO(audio)) as stored:
        stored_rate, length = stored.samplerate, stored.frames
        rate = settings.sample_rate or stored_rate
        if (settings.audio_suffix, rate, settings.loudness_lufs) != ("flac", stored_rate, None):
            samples = resample(stored.read(dtype="float32"), stored_rate, rate)
            measured = None if settings.loudness_lufs is None else loudness_lufs(samples, rate)
            pcm = to_pcm(samples, gain_to(settings.loudness_lufs, measured, peak_of(samples)))
            encoded = io.BytesIO()
            soundfile.write(encoded, pcm, rate, format=settings.audio_suffix, subtype="PCM_16")
            audio, length = encoded.getvalue(), len(pcm)
    file = audio_file(settings.format, out, split, f"{clip['id']}.{settings.audio_suffix}")
    file.write(audio)
    if settings.text == "normalized":
        clip["text"] = clip["text_normalized"]
    return Exported(clip, file, rate, length, language), stored_rate


def _warn_of_rates(stored: Counter[int], wanted: int | None) -> None:
    if wanted is None and len(stored) > 1:
        rates = ", ".join(map(str, sorted(stored)))
        logger.warning("The clips have several sample rates (%s); --sample-rate gives one.", rates)
    if upsampled := sum(count for rate, count in stored.items() if wanted and rate < wanted):
        logger.warning(
            "%d clips were upsampled, which adds no detail. To keep the sources' own rate, build "
            "with --set audio.keep_source_rate=true.",
            upsampled,
        )
