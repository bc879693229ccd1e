import pyarrow as pa
import pytest

from ray_pipeline.records import Speech, Word
from ray_pipeline.reference import publish
from ray_pipeline.reference.publish import apply_references
from ray_pipeline.reference.settings import ReferenceSettings
from ray_pipeline.reference.timing import retime
from ray_pipeline.storage import Location

NAMES = [first + second for first in "BCDFGHLM" for second in ("ara", "eru", "ivo", "ola", "ute")]
NAMES += [name + "scu" for name in NAMES]
SENTENCES = [f"Domnul {name} din {name}ni are cuvântul." for name in NAMES]
STENOGRAM = {"sitting": [Speech("Ana", " ".join(SENTENCES))]}


@pytest.fixture
def clips():
    """A sitting and a recording with no reference, interleaved and latest first."""
    rows = [
        {
            "recording_id": recording,
            "start": float(start),
            "text": text.replace("cuvântul", "cu vântul"),
            "text_normalized": "",
            "label_origin": "transcriber",
            "first_reading": text.replace("cuvântul", "cu vântul"),
            "second_reading": text,
            "agreement": 0.5,
            "unmatched_words": 1,
        }
        for start, text in enumerate(SENTENCES)
        for recording in ("sitting", "other")
    ]
    return pa.Table.from_pylist(rows[::-1])


def test_rows_keep_their_order_and_only_the_referenced_ones_change(clips):
    result = apply_references(clips, STENOGRAM, ReferenceSettings(), language="ro")
    assert result.drop_columns("reference_speaker").schema == clips.schema
    for before, after in zip(clips.to_pylist(), result.to_pylist(), strict=True):
        if before["recording_id"] == "other":
            assert after == before | {"reference_speaker": None}
        else:
            assert (after["text"], after["reference_speaker"]) == (before["second_reading"], "Ana")


def test_references_and_their_names_can_be_turned_off(clips):
    off = apply_references(clips, STENOGRAM, ReferenceSettings(enabled=False), language="ro")
    nameless = apply_references(clips, STENOGRAM, ReferenceSettings(names=False), language="ro")
    assert off["text"] == clips["text"] != nameless["text"]
    assert off["reference_speaker"].null_count == nameless["reference_speaker"].null_count == 160


def test_a_sitting_is_aligned_again_only_when_its_text_changes(clips, tmp_path, monkeypatch):
    calls, relabel = [], publish.relabel
    monkeypatch.setattr(publish, "relabel", lambda *args: calls.append(1) or relabel(*args))
    renamed = {"sitting": [Speech("Ion", STENOGRAM["sitting"][0].text)]}
    first, again, changed = (
        apply_references(
            clips, text, ReferenceSettings(), language="ro", cache=Location.of(tmp_path)
        )
        for text in (STENOGRAM, STENOGRAM, renamed)
    )
    assert (again, len(calls)) == (first, 2)
    assert set(changed["reference_speaker"].to_pylist()) == {"Ion", None}


def test_new_words_take_the_times_of_those_they_replace():
    heard = [Word("are", 1.0, 1.2), Word("cuvantul", 1.3, 2.0)]
    assert retime(heard, "Are cuvântul.") == (Word("Are", 1.0, 1.2), Word("cuvântul.", 1.3, 2.0))
    assert retime([], "Are") == ()
