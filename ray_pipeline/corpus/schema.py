"""The Arrow schemas of the work store and of a published corpus."""

import json

import pyarrow as pa

from ray_pipeline.errors import VorbaError

FORMAT = "vorba-corpus"
VERSION = 1
SPLITS = ("train", "validation", "test")

_WORDS = pa.list_(pa.struct({"text": pa.string(), "start": pa.float64(), "end": pa.float64()}))
QUALITY = ("snr_db", "clipping", "silence", "flatness", "bandwidth_hz")

STORED_CLIP = pa.struct(
    {
        "start": pa.float64(),
        "end": pa.float64(),
        "duration": pa.float64(),
        "text": pa.string(),
        "text_normalized": pa.string(),
        "words": _WORDS,
        "label_origin": pa.string(),
        "first_reading": pa.string(),
        "second_reading": pa.string(),
        "agreement": pa.float64(),
        "unmatched_words": pa.int32(),
        "edge_db": pa.float64(),
        "voice": pa.int32(),
        "voice_similarity": pa.float64(),
        "overlap": pa.float64(),
        **dict.fromkeys(QUALITY, pa.float64()),
        "reason": pa.string(),
        "flac_bytes": pa.int64(),
    }
)
STORED_VOICE = pa.struct(
    {
        "voice": pa.int32(),
        "seconds": pa.float64(),
        "embeddings": pa.list_(pa.list_(pa.float32())),
        "f0_hz": pa.float64(),
    }
)
# One row a file. The audio is a column of its own, so the rest can be read without it.
STORED_PIECE = pa.schema(
    {
        "recording_id": pa.string(),
        "piece": pa.int32(),
        "seconds": pa.float64(),
        "uncut_speech_s": pa.float64(),
        "reason": pa.string(),
        "detail": pa.string(),
        "voices": pa.list_(STORED_VOICE),
        "clips": pa.list_(STORED_CLIP),
        "flac": pa.list_(pa.binary()),
    },
    metadata={"version": str(VERSION)},
)

_METADATA = {
    "text": pa.string(),
    "text_normalized": pa.string(),
    "speaker": pa.string(),
    "gender": pa.string(),
    "duration": pa.float64(),
    "source": pa.string(),
    "recording": pa.string(),
    "start": pa.float64(),
    "end": pa.float64(),
    "words": _WORDS,
    "label_origin": pa.string(),
    "first_reading": pa.string(),
    "second_reading": pa.string(),
    "agreement": pa.float64(),
    "unmatched_words": pa.int32(),
    "word_count": pa.int32(),
    "cps": pa.float64(),
    "edge_db": pa.float64(),
    **dict.fromkeys(QUALITY, pa.float64()),
    "overlap": pa.float64(),
    "speaker_similarity": pa.float64(),
    "licence": pa.string(),
    "recording_id": pa.string(),
    "piece": pa.int32(),
}
AUDIO = pa.struct({"bytes": pa.binary(), "path": pa.string()})
KEPT = pa.schema(
    {"id": pa.string(), "audio": AUDIO, **_METADATA},
    # This is how `datasets` and the hub's viewer know to decode the column.
    metadata={"huggingface": json.dumps({"info": {"features": {"audio": {"_type": "Audio"}}}})},
)
REJECTED = pa.schema({"id": pa.string(), **_METADATA, "reason": pa.string()})

RECORDINGS = pa.schema(
    {
        "recording": pa.string(),
        "status": pa.string(),
        "reason": pa.string(),
        "duration": pa.float64(),
        "warnings": pa.list_(pa.string()),
        "detail": pa.string(),
        "clips": pa.int64(),
        "kept_clips": pa.int64(),
        "kept_s": pa.float64(),
        "source": pa.string(),
        "title": pa.string(),
        "licence": pa.string(),
        "sample_rate": pa.int64(),
        "channels": pa.int64(),
        "bit_rate": pa.int64(),
        "bandwidth_hz": pa.float64(),
        "sha256": pa.string(),
        "recording_id": pa.string(),
    }
)


def check_version(found: object, where: object) -> None:
    if found != VERSION:
        raise VorbaError(
            f"{where} has format version {found}, and this Vorba reads version {VERSION}; "
            "use the release that wrote it"
        )
