"""Speaker ids that outlast new recordings, other thresholds and other models.

A named speaker is remembered by the name. Any other is remembered by moments at which it speaks,
one for each of its voices, so a later clustering finds it again without any embedding.
"""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ray_pipeline.errors import VorbaError
from ray_pipeline.speakers.parts import Parts, numbers, positions
from ray_pipeline.speakers.vectors import Labels
from ray_pipeline.storage import Location

FILE = "speaker-ids.parquet"
ID = re.compile(r"spk-\d{4,}")
_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "name": pa.string(),
        "recording_id": pa.string(),
        "time": pa.float64(),
        "seconds": pa.float64(),
    },
    metadata={"format_version": "1"},
)
_TIMELINE_S = 1e7  # longer than any recording, so that all of them fit on one axis


@dataclass(frozen=True, slots=True)
class Identities:
    stored: pa.Table
    ids: list[str]  # for each stored row
    part: Labels  # for each stored row, the part that now speaks at its moment, or -1

    @property
    def by_name(self) -> dict[str, str]:
        names = self.stored["name"].to_pylist()
        return {name: id for name, id in zip(names, self.ids, strict=True) if name is not None}

    def moments(self) -> Iterator[tuple[str, int, float]]:
        """The id, the part and the seconds behind each moment that was found again."""
        seconds = numbers(self.stored, "seconds")
        for row in np.flatnonzero(self.part >= 0).tolist():
            yield self.ids[row], int(self.part[row]), float(seconds[row])


def load_identities(folder: Location, parts: Parts) -> Identities:
    where = folder / FILE
    stored = _SCHEMA.empty_table()
    if where.exists():
        try:
            stored = pq.read_table(pa.BufferReader(where.read()))
        except pa.ArrowInvalid as error:
            raise VorbaError(f"{where} is damaged; restore it from a copy: {error}") from None
        if not stored.schema.equals(_SCHEMA) or stored.schema.metadata != _SCHEMA.metadata:
            raise VorbaError(f"{where} was written by another version of Vorba")
    return Identities(stored, stored["id"].to_pylist(), _parts_at(stored, parts))


def _parts_at(stored: pa.Table, parts: Parts) -> Labels:
    recording = positions(stored["recording_id"], [each.id for each in parts.recordings])
    if not (recording >= 0).any():
        return np.full(len(stored), -1)
    moments = recording * _TIMELINE_S + np.nan_to_num(numbers(stored, "time"))
    offsets = parts.recording[parts.of_clip] * _TIMELINE_S
    starts = offsets + parts.start
    order = np.argsort(starts)
    clip = order[np.maximum(np.searchsorted(starts[order], moments, "right") - 1, 0)]
    within = (starts[clip] <= moments) & (moments <= offsets[clip] + parts.end[clip])
    return np.where(within, parts.of_clip[clip], -1)


def unused_ids(taken: Collection[str]) -> Iterator[str]:
    last = max((int(id[4:]) for id in taken if ID.fullmatch(id)), default=0)
    return (f"spk-{number:04d}" for number in itertools.count(last + 1))


def pinned_parts(identities: Identities, ids: Collection[str]) -> dict[int, str]:
    """The parts that these speakers had when they were last published."""
    moments = sorted(identities.moments(), key=lambda moment: moment[2])
    return {part: id for id, part, _ in moments if id in ids}


def inherited_ids(
    identities: Identities, cluster: Labels, taken: Collection[str]
) -> dict[int, str]:
    """Each old id goes to the cluster that has most of its speech. -1 marks no cluster."""
    shared: Counter[tuple[str, int]] = Counter()
    totals: Counter[str] = Counter()
    for id, part, seconds in identities.moments():
        totals[id] += round(seconds * 1000)
        if cluster[part] >= 0 and id not in taken:
            shared[id, int(cluster[part])] += round(seconds * 1000)
    heirs: dict[int, str] = {}
    given = set()
    for id, heir in sorted(shared, key=lambda pair: (-shared[pair], totals[pair[0]], pair)):
        if heir not in heirs and id not in given:
            heirs[heir] = id
            given.add(id)
    return heirs


def save_identities(
    folder: Location,
    identities: Identities,
    parts: Parts,
    ids: Sequence[str | None],
    by_name: dict[str, str],
) -> None:
    """Moments of absent recordings and of ids that fell out of use stay, for when they return."""
    named, live = set(by_name.values()), set(ids)
    old = zip(identities.ids, identities.part.tolist(), strict=True)
    kept = [id not in named and (part < 0 or id not in live) for id, part in old]
    rows: list[dict[str, object]] = [{"id": id, "name": name} for name, id in by_name.items()]
    times = (parts.start[parts.example] + parts.end[parts.example]) / 2
    rows += [
        {
            "id": id,
            "recording_id": parts.recordings[parts.recording[part]].id,
            "time": times[part],
            "seconds": parts.seconds[part],
        }
        for part, id in enumerate(ids)
        if id is not None and id not in named
    ]
    earlier = identities.stored.filter(pa.array(kept, pa.bool_())).cast(_SCHEMA)
    with (folder / FILE).create() as file:
        pq.write_table(pa.concat_tables([earlier, pa.Table.from_pylist(rows, _SCHEMA)]), file)
