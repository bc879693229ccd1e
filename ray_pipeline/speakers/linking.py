"""Which speaker each part of a corpus belongs to, before anyone's corrections."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ray_pipeline.speakers.ensemble import joined
from ray_pipeline.speakers.identities import Identities, inherited_ids, pinned_parts, unused_ids
from ray_pipeline.speakers.linkage import average_linkage
from ray_pipeline.speakers.parts import Parts
from ray_pipeline.speakers.settings import SpeakerSettings
from ray_pipeline.speakers.vectors import Labels, Vectors, group_means, nearest
from ray_pipeline.text.characters import name_key

FULL_WEIGHT_S = 30.0  # a voice with less speech has a noisier embedding, and counts for less


@dataclass(frozen=True, slots=True)
class Linked:
    ids: list[str | None]  # for each part; None where nothing tells who speaks
    by_name: dict[str, str]  # the id of every name that a source has ever declared
    vectors: Vectors  # for each embedded part
    weights: Vectors


def link(
    parts: Parts, identities: Identities, edited: Collection[str], settings: SpeakerSettings
) -> Linked:
    """Known speakers are assigned directly. Other voices are clustered, and may then join one.

    A speaker whom someone has edited is known too, so the edit stays with the voices they heard.
    """
    declared = [parts.recordings[index].speaker for index in parts.recording.tolist()]
    names = {name for name in (*declared, *parts.stenogram_name) if name}
    fresh = unused_ids({*identities.ids, *names})
    by_name = identities.by_name
    spelling = {name_key(name): name for name in (*sorted(names), *by_name)}  # the published wins
    by_name |= {name: next(fresh) for name in sorted({*spelling.values()} - by_name.keys())}
    id_of = {name: by_name[spelling[name_key(name)]] for name in names}
    pinned = pinned_parts(identities, edited)
    ids = [
        id_of[name] if name else pinned.get(part) or id_of.get(stenogram or "")
        for part, (name, stenogram) in enumerate(zip(declared, parts.stenogram_name, strict=True))
    ]
    embedded = np.flatnonzero(parts.embedded)
    weights = np.clip(parts.seconds[embedded], 1, FULL_WEIGHT_S).astype(np.float32)
    if not len(embedded):
        return Linked(ids, by_name, np.zeros((0, 1), np.float32), weights)

    vectors, cut = joined(parts.embeddings, settings)
    known_ids, known = numbered([ids[part] for part in embedded])
    free = known < 0
    rows = vectors if free.all() else vectors[free]
    within = parts.recording[embedded[free]]
    labels = average_linkage(rows, weights[free], cut, first_within=within)
    count = int(labels.max(initial=-1)) + 1
    found: dict[int, str] = {}
    if known_ids and count:
        centres = group_means(vectors[~free], weights[~free], known[~free], len(known_ids))
        best, similarity = nearest(group_means(rows, weights[free], labels, count), centres)
        found = {c: known_ids[best[c]] for c in np.flatnonzero(similarity >= 1 - cut).tolist()}
    cluster = np.full(len(parts), -1)
    cluster[embedded[free]] = np.where(np.isin(labels, list(found)), -1, labels)
    found |= inherited_ids(identities, cluster, {id for id in ids if id})
    seconds = np.bincount(labels, parts.seconds[embedded[free]], count)
    found |= {c: next(fresh) for c in np.argsort(-seconds, stable=True).tolist() if c not in found}
    for part, label in zip(embedded[free].tolist(), labels.tolist(), strict=True):
        ids[part] = found[label]
    return Linked(ids, by_name, vectors, weights)


def numbered(values: list[str | None]) -> tuple[list[str], Labels]:
    """The distinct values in order, and each value's place among them; -1 for None."""
    distinct = sorted({value for value in values if value is not None})
    place: dict[str | None, int] = {value: index for index, value in enumerate(distinct)}
    return distinct, np.array([place.get(value, -1) for value in values], np.int64)
