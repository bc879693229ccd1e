"""Whole recordings through one model, with no corpus."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from ray_pipeline.audio.pieces import read_pieces
from ray_pipeline.audio.settings import AudioSettings
from ray_pipeline.flow.one_model import Load, ModelJob, asks_for_ray, run_job
from ray_pipeline.flow.packs import Pack, Work, grouped
from ray_pipeline.flow.progress import OnProgress, progress_counter
from ray_pipeline.recipes.resources import ResourceSettings
from ray_pipeline.records import Ending, Piece, Recording, Seconds


def run_model(
    recordings: Sequence[Recording],
    load: Load,
    models: Sequence[str],
    audio: AudioSettings,
    resources: ResourceSettings,
    on_progress: OnProgress | None = None,
) -> Iterator[tuple[Recording, list[Piece], Ending]]:
    """Each recording as soon as it is whole, with its pieces in order and without their audio.

    `models` are the names of what `load` loads. A rejected row has no pieces.
    """
    for row in recordings:
        if row.reason:
            yield row, [], Ending(row.id, 0, 0.0, row.warnings, row.reason, row.detail)
    rows = {row.id: row for row in recordings if not row.reason}
    work = [Work(row) for row in rows.values()]
    if not work:
        return
    job = ModelJob(
        load,
        models,
        work,
        files=[row.uri for row in rows.values()],
        seconds=sum(each.seconds for each in work),
        group=grouped,
        decode=partial(_decode, audio=audio),
    )
    advance = progress_counter(job.seconds, on_progress)
    pieces: dict[str, dict[int, Piece]] = defaultdict(dict)
    endings: dict[str, Ending] = {}
    for pack in run_job(job, resources, on_ray=asks_for_ray(resources)):
        advance(pack.audio_s)
        for piece in pack.pieces:
            pieces[piece.recording_id][piece.index] = piece
        endings |= {ending.recording_id: ending for ending in pack.endings}
        for key in [key for key, ending in endings.items() if len(pieces[key]) >= ending.pieces]:
            whole = pieces.pop(key)
            yield rows[key], [whole[index] for index in sorted(whole)], endings.pop(key)


def _decode(work: Iterable[Work], pack_s: Seconds, audio: AudioSettings) -> Iterator[Pack]:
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
