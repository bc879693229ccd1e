"""What tables say about a recording, in all the ways that people write it."""

from ray_pipeline.sources.tables import Row

# Other headers for our columns, the preferred ones first.
ALIASES = {
    **dict.fromkeys(
        ("audio_filepath", "audio_path", "media_url", "path", "file", "file_name", "filename"),
        "audio",
    ),
    **dict.fromkeys(("file_path", "wav", "wav_filename", "url"), "audio"),
    **dict.fromkeys(("raw_transcription", "transcript", "transcription", "sentence"), "text"),
    **dict.fromkeys(("raw_text", "normalized_text"), "text"),
    **dict.fromkeys(("speaker_id", "client_id", "speaker_name"), "speaker"),
    "sex": "gender",
    "license": "licence",
}
SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_GENDERS = {
    **dict.fromkeys(("m", "masculin", "bărbat", "barbat", "man", "male_masculine"), "male"),
    **dict.fromkeys(("f", "feminin", "femeie", "woman", "female_feminine"), "female"),
    **dict.fromkeys(("", "do_not_wish_to_say", "unknown"), None),
}


def gender_in(row: Row, column: str = "gender") -> str | None:
    gender = (row.text(column) or "").lower()
    return _GENDERS.get(gender, gender)


def split_in(row: Row, column: str = "split") -> str | None:
    split = row.text(column)
    if split and split.lower() not in SPLITS:
        raise row.error(f"`{column}` is {split!r}; write train, validation or test")
    return split and SPLITS[split.lower()]
