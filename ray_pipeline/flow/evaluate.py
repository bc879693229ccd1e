"""`vorba evaluate`: every model reads every test set, and the readings are scored as a grid."""

import contextlib
import functools
import hashlib
import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ray_pipeline.asr.settings import ReaderSettings
from ray_pipeline.cluster.session import ray_session
from ray_pipeline.corpus.files import read_json, write_json
from ray_pipeline.corpus.reading import Corpus, open_corpus
from ray_pipeline.corpus.schema import SPLITS
from ray_pipeline.errors import UsageError
from ray_pipeline.flow import evaluate_clips
from ray_pipeline.flow.one_model import ModelJob, asks_for_ray, gains_from_ray, run_job
from ray_pipeline.flow.progress import OnProgress, progress_counter
from ray_pipeline.flow.stages import reader_stage
from ray_pipeline.flow.transcribe import pinned_reader
from ray_pipeline.scoring import grid, tables
from ray_pipeline.scoring.grid import Evaluation, Labelled
from ray_pipeline.scoring.rates import Scored, score_utterances
from ray_pipeline.scoring.settings import EvaluationSettings
from ray_pipeline.storage import Location

Place: TypeAlias = str | os.PathLike[str] | Location
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _TestSet:
    name: str
    corpus: Corpus
    split: str
    language: str
    clips: Labelled


def evaluate(
    models: Sequence[Place],
    corpora: Sequence[Place],
    out: Place,
    *,
    split: str = "test",
    joint: Sequence[Sequence[str]] = (),
    settings: EvaluationSettings | None = None,
    on_progress: OnProgress | None = None,
) -> Evaluation:
    """Score each model on each corpus, and on each `joint` set of corpora, named or by path.

    `out` gets evaluation.json, evaluation.md and each utterance's output. It keeps the readings
    too, so a later call runs only the models and corpora that are new.
    """
    settings, folder = settings or EvaluationSettings(), Location.of(out)
    if split not in SPLITS:
        raise UsageError(f"no split {split!r}: the splits are {', '.join(SPLITS)}")
    if not models or not corpora:
        raise UsageError("an evaluation needs at least one model and one corpus")
    test_sets = _open_test_sets(corpora, split, settings.language)
    columns = [[name] for name in test_sets] + [_members(names, test_sets) for names in joint]
    readers = {str(model): pinned_reader(str(model), settings.reader) for model in models}
    _check_writable(folder)

    scored: dict[str, dict[str, Scored]] = defaultdict(dict)
    model_folders, corpus_files = _file_names(list(readers)), _file_names(list(test_sets))
    for model, test_set, heard in _readings(readers, test_sets, folder, settings, on_progress):
        its = score_utterances(test_set.clips.texts, heard, test_set.language, settings.strict)
        scored[model][test_set.name] = its
        file = folder / "utterances" / model_folders[model] / f"{corpus_files[test_set.name]}.jsonl"
        file.write(grid.utterance_lines(test_set.clips, heard, its).encode())

    done = [
        grid.score_test_set({name: test_sets[name].clips for name in names}, scored, settings)
        for names in dict.fromkeys(map(tuple, columns))
    ]
    evaluation = Evaluation(
        split,
        settings.model_dump(mode="json", exclude={"resources"}),
        models={model: reader.revision or "" for model, reader in readers.items()},
        corpora={name: each.corpus.summary.generation for name, each in test_sets.items()},
        test_sets=[test_set for test_set, _, _ in done],
        results=[result for _, results, _ in done for result in results],
        comparisons=[each for _, _, comparisons in done for each in comparisons],
    )
    report = tables.as_markdown(
        [*tables.grid_tables(evaluation), *tables.detail_tables(evaluation)]
    )
    (folder / "evaluation.md").write(report.encode())
    (folder / "evaluation.json").write(grid.as_json(evaluation).encode())
    return evaluation


def _open_test_sets(
    places: Sequence[Place], split: str, language: str | None
) -> dict[str, _TestSet]:
    corpora = [open_corpus(where) for where in dict.fromkeys(map(Location.of, places))]
    test_sets = {}
    for corpus in corpora:
        name = _short_name(corpus.location, [other.location for other in corpora])
        clips = evaluate_clips.labelled_clips(corpus, split)
        test_sets[name] = _TestSet(name, corpus, split, language or corpus.language, clips)
    return test_sets


def _short_name(location: Location, everyone: Sequence[Location]) -> str:
    """The folder's name, with as many parents as it takes to tell it from the others."""
    parts = location.uri.split("/")
    for depth in range(1, len(parts)):
        name = "/".join(parts[-depth:])
        if sum(other.uri.endswith(f"/{name}") for other in everyone) == 1:
            return name
    return location.uri


def _members(names: Sequence[str], test_sets: Mapping[str, _TestSet]) -> list[str]:
    by_location = {each.corpus.location: each.name for each in test_sets.values()}
    members = []
    for name in names:
        member = name if name in test_sets else by_location.get(Location.of(name))
        if member is None:
            raise UsageError(f"--joint: {name!r} is none of the corpora ({', '.join(test_sets)})")
        members.append(member)
    if len(set(members)) < max(2, len(members)):
        raise UsageError(f"--joint {','.join(names)}: name two or more different corpora")
    return members


def _check_writable(folder: Location) -> None:
    """Better now than after an hour of reading."""
    probe = folder / ".writable"
    try:
        probe.write(b"")
        probe.delete()
    except OSError as error:
        raise UsageError(f"--out {folder}: cannot write there: {error}") from None


def _file_names(names: Sequence[str]) -> dict[str, str]:
    """A safe and different file name for each."""
    safe = {name: re.sub(r"[^\w.-]+", "_", name)[-100:].strip("._") or "_" for name in names}
    if len({name.lower() for name in safe.values()}) == len(safe):
        return safe
    return {name: f"{place}-{safe[name]}" for place, name in enumerate(names, start=1)}


def _readings(
    readers: Mapping[str, ReaderSettings],
    test_sets: Mapping[str, _TestSet],
    folder: Location,
    settings: EvaluationSettings,
    on_progress: OnProgress | None,
) -> Iterator[tuple[str, _TestSet, list[str]]]:
    """What each model heard in each test set. What is saved is not read again."""
    missing: dict[tuple[str, str], list[_TestSet]] = defaultdict(list)
    for model, reader in readers.items():
        for each in test_sets.values():
            if not _saved(folder, reader, each).exists():
                missing[model, each.language].append(each)
    total_s = sum(sum(s.clips.conditions.durations) for sets in missing.values() for s in sets)
    advance = progress_counter(total_s, on_progress)
    on_ray = bool(missing) and (
        asks_for_ray(settings.resources) or gains_from_ray(total_s / len(missing))
    )
    with ray_session() if on_ray else contextlib.nullcontext():  # one start for all the models
        for (model, _), sets in missing.items():
            logger.info("%s reads %s", model, ", ".join(each.name for each in sets))
            for each, heard in _read(readers[model], sets, settings, advance, on_ray=on_ray):
                write_json(_saved(folder, readers[model], each), {"hypotheses": heard})
    for model, reader in readers.items():
        for each in test_sets.values():
            yield model, each, read_json(_saved(folder, reader, each))["hypotheses"]


def _saved(folder: Location, reader: ReaderSettings, test_set: _TestSet) -> Location:
    """Named by everything that the readings depend on."""
    corpus = test_set.corpus.summary.generation
    key = repr((reader.model_dump_json(), corpus, test_set.split, test_set.language))
    return folder / "readings" / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.json"


def _read(
    reader: ReaderSettings,
    test_sets: Sequence[_TestSet],
    settings: EvaluationSettings,
    advance: Callable[[float], None],
    *,
    on_ray: bool,
) -> Iterator[tuple[_TestSet, list[str]]]:
    """Each test set of one language as soon as it is read. The model loads once for them all."""
    groups = [
        group
        for each in test_sets
        for group in evaluate_clips.row_groups(
            each.name, each.corpus.shards(each.split), each.clips
        )
    ]
    job = ModelJob(
        functools.partial(reader_stage, evaluate_clips.read_clips, reader, test_sets[0].language),
        [reader.model],
        groups,
        files=[group.shard.uri for group in groups],
        seconds=sum(group.seconds for group in groups),
        group=evaluate_clips.decoding_jobs,
        decode=evaluate_clips.decode_clips,
    )
    by_name = {each.name: each for each in test_sets}
    heard: dict[str, dict[int, str]] = defaultdict(dict)
    for pack in run_job(job, settings.resources, on_ray=on_ray):
        advance(pack.audio_s)
        for piece in pack.pieces:
            texts = heard[piece.recording_id]
            texts[piece.index] = piece.clips[0].text
            if len(texts) == len(by_name[piece.recording_id].clips.ids):
                yield by_name[piece.recording_id], [texts[place] for place in range(len(texts))]
