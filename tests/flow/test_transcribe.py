import json

import numpy as np
import pytest
import soundfile

from ray_pipeline.audio.synthesis import speak
from ray_pipeline.cli.main import main
from ray_pipeline.records import SAMPLE_RATE

STAND_IN = "python:benchmarks.stand_ins:Deterministic"
EVERY_S = 6
IN_PIECES = ["--set", "audio.piece_max_s=10", "--set", "resources.pack_s=10"]


@pytest.fixture(scope="module")
def audio(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audio")
    (folder / "day").mkdir()
    speech = speak("Ședința de astăzi începe acum")
    once = np.pad(speech, (SAMPLE_RATE, (EVERY_S - 1) * SAMPLE_RATE - len(speech)))
    soundfile.write(folder / "long.wav", np.tile(once, 5), SAMPLE_RATE)
    for name in ("day/short.wav", "day/short.flac"):
        soundfile.write(folder / name, once, SAMPLE_RATE)
    soundfile.write(folder / "silent.wav", np.zeros(SAMPLE_RATE), SAMPLE_RATE)
    (folder / "broken.mp3").write_bytes(b"no audio here")
    (folder / ".DS_Store").write_bytes(b"junk")
    return folder


def transcribe(*arguments):
    return main(["transcribe", "--model", STAND_IN, *map(str, arguments)])


def written(folder):
    return {str(f.relative_to(folder)): f.read_text() for f in folder.rglob("*") if f.is_file()}


def test_times_are_on_the_files_own_timeline_across_pieces(audio, capsys):
    assert transcribe(audio / "long.wav", "--format", "json", *IN_PIECES) == 0
    content = json.loads(capsys.readouterr().out)
    starts = [segment["start"] for segment in content["segments"]]
    assert starts == pytest.approx([1 + EVERY_S * n for n in range(5)], abs=0.3)
    assert content["duration"] == 30


def test_a_folder_keeps_its_shape_and_a_bad_file_stops_nothing(audio, tmp_path, capsys):
    assert transcribe(audio, "--out", tmp_path, "--format", "srt", "--format", "txt") == 0
    files = written(tmp_path)
    stems = ("long", "silent", "day/short.wav", "day/short.flac")
    assert set(files) == {f"{stem}.{kind}" for stem in stems for kind in ("srt", "txt")}
    assert files["long.srt"].count("-->") == files["long.txt"].count("\n") == 5
    assert files["silent.txt"] == ""
    assert "broken.mp3: " in capsys.readouterr().err


def test_a_ray_pool_writes_the_same_files(local_ray, audio, tmp_path):
    for name, options in {"here": [], "pool": ["--set", "resources.cpus=2"]}.items():
        call = [audio, "--out", tmp_path / name, "--format", "json", *IN_PIECES, *options]
        assert transcribe(*call) == 0
    assert len(written(tmp_path / "pool")) == 4
    assert written(tmp_path / "pool") == written(tmp_path / "here")


def test_a_label_beside_the_audio_is_not_overwritten(audio, tmp_path, capsys):
    (tmp_path / "a.wav").write_bytes((audio / "silent.wav").read_bytes())
    (tmp_path / "a.txt").write_text("eticheta mea")
    assert transcribe(tmp_path / "a.wav", "--out", tmp_path) == 2
    assert "a.txt" in capsys.readouterr().err
    assert (tmp_path / "a.txt").read_text() == "eticheta mea"


@pytest.mark.parametrize(
    ("name", "options", "status", "message"),
    [
        ("absent.wav", [], 2, "no such file"),
        ("day", ["--format", "srt"], 2, "give --out"),
        ("broken.mp3", [], 1, "no file could be read"),
    ],
)
def test_a_call_that_cannot_work_says_why(audio, capsys, name, options, status, message):
    assert transcribe(audio / name, *options) == status
    assert message in capsys.readouterr().err


def test_a_real_model_transcribes_synthetic_speech(tmp_path, capsys):
    speech = speak("Good morning, and thank you very much for coming here today.", "en")
    soundfile.write(file := tmp_path / "hello.wav", speech, SAMPLE_RATE)
    call = ["transcribe", str(file), "--model", "openai/whisper-tiny", "--language", "en"]
    assert main([*call, "--format", "vtt"]) == 0
    assert "thank you" in " ".join(capsys.readouterr().out.lower().split())
