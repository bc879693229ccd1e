"""Real speaker models through the commands."""

import numpy as np
import pyarrow.parquet as pq
import pytest
import soundfile

from benchmarks.recordings import join
from ray_pipeline.audio.synthesis import speak
from ray_pipeline.cli.main import main
from ray_pipeline.flow.diarize import DiarizeSettings, diarize


@pytest.fixture(scope="module")
def talks(utterances, tmp_path_factory):
    """A folder of two recordings that share one of three readers, and who speaks when."""
    folder = tmp_path_factory.mktemp("talks")
    first = join([utterances(s)[0] for s in ("1998", "2414", "3005")], folder / "first talk.wav")
    second = join(utterances("2414")[1:3], folder / "more/second.wav")
    return folder, first + second


def who(truths, recording, start, end):
    """The readers who have more than an edge of this stretch."""
    return {
        truth.speaker
        for truth in truths
        if str(truth.recording) == recording and min(end, truth.end) - max(start, truth.start) > 0.4
    }


def clips_of(corpus):
    files = [*corpus.glob("data/*/*.parquet"), *corpus.glob("rejected/*/*.parquet")]
    return [row for file in files for row in pq.read_table(file).to_pylist()]


def test_a_build_cuts_at_speakers_links_them_and_obeys_edits(local_ray, pipeline, talks, tmp_path):
    (folder, truths), corpus = talks, tmp_path / "corpus"
    settings = ["language=en", "transcriber.model=openai/whisper-tiny", "validator=null"]
    settings += [f"diarization.model={pipeline}", "clips.cut=turns"]
    assert (
        main(["build", str(folder), "--out", str(corpus), *(f"--set={s}" for s in settings)]) == 0
    )
    pairs = {
        (frozenset(who(truths, clip["recording"], clip["start"], clip["end"])), clip["speaker"])
        for clip in clips_of(corpus)
    }
    assert sorted(sorted(readers) for readers, _ in pairs) == [["1998"], ["2414"], ["3005"]]
    id_of = {min(readers): speaker for readers, speaker in pairs}
    assert len(set(id_of.values())) == 3

    (corpus / "assignments/speakers.csv").write_text(
        f"speaker;name;status\n{id_of['1998']};Ana;\n{id_of['3005']};;exclude\n"
    )
    assert main(["publish", str(corpus)]) == 0
    assert {
        (clip["speaker"], clip["gender"], clip.get("reason") == "speaker_excluded")
        for clip in clips_of(corpus)
    } == {("Ana", "female", False), (id_of["2414"], "male", False), (id_of["3005"], "male", True)}


def test_diarize_writes_rttm_with_one_label_for_a_reader(pipeline, talks, tmp_path):
    from pyannote.database.util import load_rttm

    folder, truths = talks
    soundfile.write(tmp_path / "silence.wav", np.zeros(32_000), 16_000)
    (tmp_path / "broken.wav").write_bytes(b"no audio")
    inputs = [folder, tmp_path / "silence.wav", tmp_path / "broken.wav"]
    out = tmp_path / "out"
    command = ["diarize", *inputs, "--out", out, "--model", pipeline, "--link"]
    assert main([str(word) for word in command]) == 0
    files = {file.stem: file for file in out.rglob("*.rttm")}
    assert files.keys() == {"first talk", "second", "silence"}
    assert files["silence"].read_text() == ""
    pairs = {
        (reader, label)
        for audio in {truth.recording for truth in truths}
        for annotation in [load_rttm(files[audio.stem])[audio.stem.replace(" ", "_")]]
        for span, _, label in annotation.itertracks(yield_label=True)
        for reader in who(truths, str(audio), span.start, span.end)
    }
    assert sorted(pairs) == [("1998", "SPEAKER_00"), ("2414", "SPEAKER_01"), ("3005", "SPEAKER_02")]


def test_diarize_on_ray_links_the_pieces_of_a_recording(local_ray, pipeline, tmp_path):
    speech = speak("Stimați colegi, declar deschisă ședința de astăzi a Camerei Deputaților.")
    pause = np.zeros(60 * 16_000, np.float32)
    soundfile.write(tmp_path / "long.flac", np.concatenate([speech, pause, speech]), 16_000)
    settings = DiarizeSettings(
        diarization={"model": str(pipeline)}, audio={"piece_max_s": 40}, resources={"gpus": 0}
    )
    [found] = diarize([tmp_path / "long.flac"], tmp_path / "out", settings)
    assert {turn.speaker for turn in found.turns} == {"SPEAKER_00"}
    assert found.turns[0].start < 1 < 60 < found.turns[-1].start


def test_diarize_names_a_missing_pipeline(tmp_path, capsys):
    soundfile.write(tmp_path / "a.wav", np.zeros(32_000), 16_000)
    command = ["diarize", tmp_path / "a.wav", "--out", tmp_path, "--model", tmp_path / "none"]
    assert main([str(word) for word in command]) == 1
    assert "no pyannote pipeline" in capsys.readouterr().err
