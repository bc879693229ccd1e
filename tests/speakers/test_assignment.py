import csv
import io
import json

import numpy as np
import pyarrow as pa
import pytest

from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.records import Recording
from ray_pipeline.speakers.publish import assign_speakers
from ray_pipeline.speakers.settings import SpeakerSettings
from ray_pipeline.storage import Location

# A recording's name lists who speaks in it, a voice each: "ab2" has a and b.
BOOKS = ["a1", "a2", "a3", "b1", "b2", "c1"]
PITCH_HZ = {"a": 110.0, "b": 220.0, "c": 170.0}


def embedding(person, recording, noise, model):
    own = np.random.default_rng([model, ord(person)]).standard_normal(128)
    return own + noise * np.random.default_rng([model, *recording.encode()]).standard_normal(128)


class Corpus:
    def __init__(self, folder):
        self.folder, self.sheet = folder, folder / "speakers.csv"

    def publish(self, names=BOOKS, *, declared=(), noise=0.4, model=0, clips=(), **settings):
        """Each recording's speakers. `model` None is diarization off."""
        voices, rows = [], []
        for name in names:
            for index, person in enumerate(name.rstrip("0123456789")):
                key = {"recording_id": name, "piece": 0, "voice": None if model is None else index}
                times = {"start": 10.0 * index, "end": 10.0 * index + 8}
                rows.append(key | times | {"voice_similarity": None, "reference_speaker": None})
                if model is not None:
                    vectors = [embedding(person, name, noise, model)]
                    voices.append(key | {"embeddings": vectors, "f0_hz": PITCH_HZ.get(person)})
        for index, change in dict(clips).items():
            rows[index] |= change
        recordings = [
            Recording(name, f"/books/{name}.mp3", "books", **dict(declared).get(name, {}))
            for name in names
        ]
        self.result = assign_speakers(
            pa.Table.from_pylist(rows),
            pa.Table.from_pylist(voices),
            recordings,
            SpeakerSettings(**settings),
            Location.of(self.folder),
        )
        return self.column("speaker")

    def column(self, name):
        return self.result.clips[name].to_pylist()

    def rows(self):
        return list(csv.DictReader(io.StringIO(self.sheet.read_text("utf-8-sig"))))

    def edit(self, *lines, header="speaker,name,merge_into,status,gender,recording"):
        self.sheet.write_text("\n".join([header, *lines]) + "\n", "utf-8")


A, B, C, D = (f"spk-000{number}" for number in range(1, 5))


@pytest.fixture
def corpus(tmp_path):
    return Corpus(tmp_path)


@pytest.fixture
def published(corpus):
    assert corpus.publish() == [A, A, A, B, B, C]
    return corpus


def test_gender_follows_pitch_and_is_null_when_unclear(published):
    assert published.column("gender") == ["male"] * 3 + ["female"] * 2 + [None]


def test_speakers_are_described_without_nan(published):
    first, _, third = json.loads(json.dumps(published.result.speakers.to_pylist(), allow_nan=False))
    assert (first["files"], first["clips"], first["seconds"]) == (3, 3, 24)
    assert first["score"] > 75
    assert third["score"] is None
    assert first["nearest"] in (B, C)
    assert first["nearest_similarity"] < 0.3


def test_ids_outlast_new_recordings_and_another_embedder(published):
    names = ["d1", "d2", "d3", "d4", "cb2", *BOOKS]
    assert published.publish(names, model=1) == [D] * 4 + [C, B, A, A, A, B, B, C]


def test_ids_return_after_a_bad_threshold(published):
    assert len(set(published.publish(max_distance=2))) == 1
    assert published.publish() == [A, A, A, B, B, C]


def test_the_id_of_an_absent_speaker_is_kept_for_it(published):
    assert published.publish(["a1", "d1"]) == [A, D]
    assert published.publish(["c1", "d1"]) == [C, D]


def test_known_speakers_are_assigned_directly_and_others_join_them(corpus):
    declared = {"a1": {"speaker": "Ana"}, "b1": {"speaker": "Bia"}, "b2": {"speaker": "Geamăna"}}
    names = corpus.publish(declared=declared)
    assert names[:5] == ["Ana"] * 3 + ["Bia", "Geamăna"]
    assert names[5].startswith("spk-")


def test_a_name_with_a_cedilla_and_with_a_comma_is_one_speaker(corpus):
    declared = {"a1": {"speaker": "Ştefan"}, "b1": {"speaker": "Ștefan"}}
    names = corpus.publish(["a1", "b1", "c1"], declared=declared)
    assert names == ["Ștefan", "Ștefan", B]
    corpus.edit(f"{B},Ştefan")
    assert corpus.publish(["a1", "b1", "c1"], declared=declared) == ["Ștefan"] * 3


def test_a_stranger_in_a_known_speakers_file_is_an_outlier(corpus):
    names = ["a1", "a2", "a3", "a4", "a5", "ab6"]
    corpus.publish(names, declared={name: {"speaker": "Ana"} for name in names})
    assert corpus.column("reason") == [None] * 6 + ["speaker_outlier"]


def test_a_clip_unlike_its_voice_is_an_outlier_unless_that_is_off(corpus):
    clips = {0: {"voice_similarity": 0.1}, 1: {"voice_similarity": 0.8}}
    corpus.publish(clips=clips)
    assert corpus.column("reason") == ["speaker_outlier"] + [None] * 5
    assert 0.7 < corpus.column("speaker_similarity")[1] < 0.8
    corpus.publish(clips=clips, min_similarity=None)
    assert corpus.column("reason") == [None] * 6


def test_with_no_voices_only_what_is_declared_is_known(corpus):
    declared = {"a1": {"speaker": "Ana", "gender": "female"}, "a2": {"gender": "male"}}
    clips = {2: {"reference_speaker": "Ion Pop"}}
    assert corpus.publish(BOOKS[:4], declared=declared, model=None, clips=clips) == [
        *("Ana", None, "Ion Pop", None)
    ]
    assert corpus.column("gender") == ["female", "male", None, None]
    assert corpus.column("speaker_similarity") == [None] * 4


def test_with_no_speaker_at_all_nothing_is_written(corpus):
    assert corpus.publish(model=None) == [None] * 6
    assert not list(corpus.folder.iterdir())


def test_a_stenograms_name_spreads_to_the_same_voice_elsewhere(corpus):
    assert corpus.publish(clips={0: {"reference_speaker": "Ion Pop"}})[:3] == ["Ion Pop"] * 3


@pytest.mark.parametrize(
    ("written", "published"),
    [
        (["Ana", "Ana", "Ana", "Ion", None], ["Ana", "Ana", "Ana", "Ion", "Ana"]),
        (["Ana", "Ana", "Ion", "Ion", None], ["Ana", "Ana", "Ion", "Ion", C]),
    ],
)
def test_a_stenograms_name_holds_where_diarization_joined_two_people(corpus, written, published):
    clips = {at: {"voice": 0, "reference_speaker": name} for at, name in enumerate(written)}
    assert corpus.publish(["aaaaa1"], clips=clips) == published
    assert corpus.column("reason") == [None] * 5


def test_weak_clusters_and_one_file_speakers_are_left_out_until_restored(corpus):
    settings = {"noise": 0.85, "max_distance": 0.6, "min_score": 70, "min_files": 2}
    corpus.publish(**settings)
    assert corpus.column("reason") == ["weak_speaker"] * 5 + ["one_file_speaker"]
    corpus.edit(f"{A},,,keep", f"{C},,,Keep")
    corpus.publish(**settings)
    assert corpus.column("reason") == [None] * 3 + ["weak_speaker"] * 2 + [None]


def test_pitch_against_a_declared_gender_is_flagged_and_does_not_win(corpus):
    declared = {"a1": {"speaker": "Ana", "gender": "female"}}
    corpus.publish(declared=declared)
    assert corpus.column("gender")[:3] == ["female"] * 3
    assert "Ana" in corpus.result.warnings[0]
    corpus.edit("Ana,,,,female")
    corpus.publish(declared=declared)
    assert not corpus.result.warnings


def test_edits_rename_merge_exclude_and_set_gender(published):
    published.edit(f"{A},Ștefan,,,other", f"{C},,Ștefan", f"{B},,,exclude,unknown")
    for _ in range(2):  # the second time from the refreshed file
        assert published.publish(min_score=70) == ["Ștefan"] * 3 + [B, B, "Ștefan"]
        assert published.column("reason") == [None] * 3 + ["speaker_excluded"] * 2 + [None]
        assert published.column("gender") == ["other"] * 3 + [None, None, "other"]


def test_one_name_on_two_rows_is_one_speaker(published):
    published.edit(f"{A},Ana,,exclude", f"{B},Ana")
    assert published.publish() == ["Ana"] * 5 + [C]
    assert published.column("reason") == ["speaker_excluded"] * 5 + [None]


def test_a_merge_keeps_the_only_name_and_the_exclusion(published):
    published.edit(f"{C},Cora,{B},exclude")
    assert published.publish()[3:] == ["Cora"] * 3
    assert published.column("reason")[3:] == [None, None, "speaker_excluded"]


def test_edits_reassign_recordings_and_removing_them_undoes_it(corpus):
    names = [*BOOKS, "ab4"]
    before = corpus.publish(names)
    corpus.edit(f"{B},,,,,a1.mp3", "Dan,,,,,books\\a2.mp3", f"{B},,{C},,,/books/ab4.mp3")
    for _ in range(2):
        assert corpus.publish(names) == [B, "Dan", A, B, B, C, A, C]
        assert corpus.column("reason") == [None] * 8
    corpus.edit()
    assert corpus.publish(names) == before


def test_an_edit_stays_with_its_voices_whatever_the_clustering_does(published):
    published.edit(f"{C},,,exclude")
    published.publish(["c2", *BOOKS], model=1, max_distance=0.01)
    assert published.column("reason")[-1] == "speaker_excluded"
    published.publish(["c2", *BOOKS])
    assert published.column("reason") == ["speaker_excluded", *[None] * 5, "speaker_excluded"]


def test_edits_and_notes_outlast_a_speakers_absence(published):
    published.edit(f"{C},=Cora,răgușită", header="speaker,name,notes")
    published.publish(BOOKS[:3])
    assert published.publish()[-1] == "=Cora"
    [row] = [row for row in published.rows() if row["speaker"] == C]
    assert (row["name"], row["notes"]) == ("'=Cora", "răgușită")
    assert row["listen"] == "/books/c1.mp3 at 0:00:00"


def test_the_file_as_a_spreadsheet_saves_it_gives_the_same(corpus):
    declared = {"a1": {"speaker": "0042"}}
    before = corpus.publish(declared=declared)
    rows = corpus.rows()
    rows[1]["name"] = " Bia "
    lines = [";".join(rows[0]).title(), *(";".join(row.values()) for row in rows[::-1]), ";;;"]
    text = "\r\n".join(lines).replace("0042", "42").replace(".", ",")
    corpus.sheet.write_bytes(text.encode("utf-8-sig"))
    assert corpus.publish(declared=declared) == ["0042"] * 3 + ["Bia"] * 2 + before[5:]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["spk-0009,Ana"], "line 2.*no speaker has that id"),
        ([f"{A},,Anna"], "no speaker has that id or name"),
        ([",Ana"], "`speaker` is empty"),
        ([f"{A},,{B}", f"{B},,{A}"], "line 3.*leads back"),
        ([f"{A},,,delete"], "exclude, keep"),
        ([f"{A},Ana", f"{A},Bia"], "different `name`"),
        ([f"{A},,,,male", f"{B},,{A},,female"], "differ in `gender`"),
        ([f"{A},,,,,c1.mp3", f"{B},,,,,c1.mp3"], "different speaker"),
        ([f"{A},,,exclude,,c1.mp3"], "only moves it"),
    ],
)
def test_a_wrong_edit_is_named_and_nothing_is_written(published, lines, message):
    published.edit(*lines)
    before = {file: file.read_bytes() for file in published.folder.iterdir()}
    with pytest.raises(UsageError, match=message):
        published.publish(["d1", *BOOKS])
    assert {file: file.read_bytes() for file in published.folder.iterdir()} == before


def test_moving_a_recording_that_is_not_there_warns(published):
    published.edit(f"{A},,,,,gone.mp3")
    assert published.publish() == [A, A, A, B, B, C]
    assert "gone.mp3" in published.result.warnings[0]


def test_a_misspelt_column_warns(published):
    published.edit(f"{A},exclude", header="speaker,statut")
    published.publish()
    assert "`statut` is kept as a note" in published.result.warnings[0]


def test_a_voice_with_a_broken_embedding_has_no_speaker(corpus):
    assert corpus.publish(["a1"], noise=np.nan) == [None]


def test_damaged_ids_stop_the_publish(published):
    (published.folder / "speaker-ids.parquet").write_bytes(b"nonsense")
    with pytest.raises(VorbaError, match="damaged"):
        published.publish()
