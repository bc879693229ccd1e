import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import yaml

from benchmarks.diarization import annotation, error_rate, read_pcm, whole_piece
from ray_pipeline.audio.synthesis import speak
from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.records import SAMPLE_RATE, Clip, Span
from ray_pipeline.speakers.attribution import attribute
from ray_pipeline.speakers.diarizer import STEP_S, Diarizer
from ray_pipeline.speakers.embedders import Embedder, wespeaker_features
from ray_pipeline.speakers.pipeline import load_pipeline
from ray_pipeline.speakers.settings import DiarizationSettings
from ray_pipeline.speakers.stage import check_speaker_models, load_speaker_model
from ray_pipeline.speakers.vectors import unit
from ray_pipeline.speakers.windows import Frames, Window, WindowEmbedder

ON_CPU = {"device": torch.device("cpu"), "dtype": torch.float32}


def load(**settings):
    settings = DiarizationSettings(precision="float32", **settings)
    return load_speaker_model(settings, threads=torch.get_num_threads())


@pytest.fixture(scope="module")
def model(pipeline):
    return load(model=str(pipeline))


@pytest.fixture(scope="module")
def call(shared):
    return whole_piece(read_pcm(shared / "data/en-meetings/sample.wav"))


@pytest.fixture(scope="module")
def speech():
    samples = speak("Domnule președinte, stimați colegi, vă propun să trecem la votul final. " * 4)
    return whole_piece((samples[: 12 * SAMPLE_RATE] * 32767).astype(np.int16))


@pytest.fixture(scope="module")
def ensemble(weights, tmp_path_factory):
    folder = tmp_path_factory.mktemp("embedders")
    weights.write_torchscript(folder / "voice.pt")
    return [
        {"kind": "onnx", "model": str(weights.write_onnx(folder / "voice.onnx"))},
        {"kind": "torchscript", "model": str(folder)},
    ]


def test_the_benchmarks_step_is_the_default():
    assert DiarizationSettings().step_s == STEP_S


def test_a_call_has_two_voices_and_few_errors(model, call, shared):
    [found] = model.diarize([call])
    rttm = shared / "data/en-meetings/sample.rttm"
    assert len(found.voices) == 2
    assert error_rate([rttm], [call], [annotation(found)]) < 12
    talked_over = attribute(replace(found, clips=(Clip(17.5, 19, ""), Clip(23, 27, ""))))
    assert [clip.overlap > 0.05 for clip in talked_over.clips] == [True, False]


@pytest.mark.filterwarnings("ignore:std")
@pytest.mark.parametrize("vbx", [False, True])
def test_at_its_own_step_the_exact_mode_gives_pyannotes_turns(weights, call, tmp_path, vbx):
    piece = whole_piece(call.sound.pcm[7 * SAMPLE_RATE : 19 * SAMPLE_RATE])
    pipeline = load_pipeline(weights.write_pipeline(tmp_path, vbx=vbx))
    file = {"waveform": torch.from_numpy(piece.samples())[None], "sample_rate": SAMPLE_RATE}
    stock = pipeline(file).speaker_diarization
    [found] = Diarizer(pipeline, step_s=1, share_frames=False, **ON_CPU).diarize([piece])
    assert pipeline.get_metric()(stock, annotation(found), uem=stock.get_timeline()) < 0.005


@pytest.mark.parametrize("network", ["resnet", "xvector"])
def test_exact_embeddings_are_pyannotes_for_any_network(weights, speech, network):
    from pyannote.audio.models.embedding import WeSpeakerResNet34, XVectorSincNet
    from pyannote.audio.pipelines.speaker_verification import PretrainedSpeakerEmbedding

    torch.manual_seed(0)
    model = WeSpeakerResNet34() if network == "resnet" else XVectorSincNet()
    stock = PretrainedSpeakerEmbedding(model)
    audio = torch.from_numpy(speech.samples(0, 2))
    masks = np.zeros((3, 100), np.float32)
    masks[0, :60] = masks[2, 40:] = 1
    expected = stock(audio.expand(2, 1, -1), torch.from_numpy(masks[::2]))
    embedder = WindowEmbedder(
        stock, length=len(audio), dtype=torch.float32, batch_size=4, share_frames=False
    )
    with torch.inference_mode():
        [found] = embedder.embed([audio], [Window(0, 0, masks)], Frames())
    np.testing.assert_allclose(found[::2], expected, atol=1e-4 * np.abs(expected).max())


def test_shared_frames_give_nearly_the_exact_embeddings(pipeline, call):
    stock, audio = load_pipeline(pipeline)._embedding, torch.from_numpy(call.samples())
    masks = np.zeros((2, 100), np.float32)
    masks[0, 5:35] = masks[1, 40:75] = 1  # one speaker each, the second across two tiles
    with torch.inference_mode():
        exact, shared = (
            WindowEmbedder(
                stock, length=160_000, dtype=torch.float32, batch_size=1, share_frames=share
            ).embed([audio], [Window(0, 14 * SAMPLE_RATE, masks)], Frames())[0]
            for share in (False, True)
        )
    similar = unit(exact) @ unit(shared).T
    assert similar.diagonal().min() > 0.9 > similar[0, 1]


def test_pieces_in_one_batch_give_what_they_give_alone(pipeline, model, speech):
    pcm = speech.sound.pcm
    late = replace(speech, start=600.0, end=612.0, speech=(Span(600, 612),))
    pieces = [whole_piece(pcm[:9000]), late, whole_piece(pcm * 0), replace(speech, speech=())]
    together = load(model=str(pipeline), batch_size=8).diarize(pieces)
    for piece, found in zip(pieces, together, strict=True):
        [alone] = model.diarize([piece])
        assert [(t.start, t.end) for t in found.turns] == [(t.start, t.end) for t in alone.turns]
        for ours, theirs in zip(found.voices, alone.voices, strict=True):
            np.testing.assert_allclose(ours.embeddings, theirs.embeddings, atol=1e-3)
    assert [len(piece.voices) for piece in together[1:]] == [1, 0, 0]
    assert 600 <= together[1].turns[0].start < 601
    assert 70 < together[1].voices[0].f0_hz < 150


def test_each_second_of_speech_is_embedded_once_and_silence_never(pipeline, speech):
    loaded, heard_s = load_pipeline(pipeline), {"segmentation": 0, "embedding": 0}

    def count(name, per_second):
        def hook(_, inputs):
            heard_s[name] += len(inputs[0]) * inputs[0].shape[-1] / per_second

        return hook

    diarizer = Diarizer(loaded, step_s=2, **ON_CPU)
    loaded._segmentation.model.register_forward_pre_hook(count("segmentation", SAMPLE_RATE))
    loaded._embedding.model_.resnet.trunk.register_forward_pre_hook(count("embedding", 100))
    padded = whole_piece(np.pad(speech.sound.pcm, (0, 300 * SAMPLE_RATE)))
    [found] = diarizer.diarize([replace(padded, speech=speech.speech)])
    assert found.turns
    assert heard_s == {"segmentation": 60, "embedding": 20}


def test_onnx_models_get_the_features_that_wespeaker_trains_on(weights, speech):
    wave = torch.from_numpy(speech.samples(0, 1))
    expected = weights.WeSpeakerResNet34().compute_fbank(wave[None, None])[0]
    torch.testing.assert_close(wespeaker_features(wave), expected, atol=1e-3, rtol=0)


def test_every_kind_of_embedder_tells_two_readers_apart(pipeline, ensemble, utterances):
    rows = [*utterances("367")[:2], utterances("3005")[0]]
    pieces = [whole_piece(read_pcm(row["audio"])[: 4 * SAMPLE_RATE]) for row in rows]
    embedders = [*ensemble, {"kind": "pyannote", "model": str(pipeline / "embedding")}]
    found = load(model=str(pipeline), embedders=embedders).diarize(pieces)
    by_model = zip(*(piece.voices[0].embeddings for piece in found), strict=True)
    margins = [np.dot(first, same) - np.dot(first, other) for first, same, other in by_model]
    assert len(margins) == 3
    assert min(margins) > 0.15


def test_an_announcer_in_a_book_is_unlike_its_one_voice(ensemble, utterances):
    rows = [*utterances("2414")[:2], utterances("533")[0], *utterances("2414")[2:4]]
    parts = [read_pcm(row["audio"])[: 4 * SAMPLE_RATE] for row in rows]
    speech = tuple(Span(4.0 * index, 4.0 * index + 4) for index in range(5))
    book = replace(whole_piece(np.concatenate(parts)), speech=speech)
    [found] = load(model=None, embedders=ensemble).diarize([book])
    assert [turn.similarity < 0.3 for turn in found.turns] == [False, False, True, False, False]
    assert found.voices[0].f0_hz < 150


def test_a_file_of_the_wrong_kind_is_named(tmp_path):
    (tmp_path / "voice.pt").write_bytes(b"not a model")
    with pytest.raises(VorbaError, match=r"voice\.pt does not run as a torchscript embedder"):
        Embedder("torchscript", tmp_path / "voice.pt", threads=1, **ON_CPU)


def test_loading_turns_telemetry_off(pipeline, monkeypatch):
    monkeypatch.setenv("PYANNOTE_METRICS_ENABLED", "1")
    load_pipeline(pipeline)
    assert os.environ["PYANNOTE_METRICS_ENABLED"] == "0"


def test_a_pipeline_that_needs_no_plda_fetches_none(pipeline, tmp_path):
    folder = shutil.copytree(pipeline, tmp_path / "copy", ignore=shutil.ignore_patterns("plda"))
    config = yaml.safe_load((folder / "config.yaml").read_text())
    del config["pipeline"]["params"]["plda"]
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    assert load_pipeline(folder).instantiated


def test_a_hub_id_resolves_to_its_commit_in_the_cache(pipeline, tmp_path, monkeypatch):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(VorbaError, match="HF_TOKEN"):
        check_speaker_models(DiarizationSettings(model="org/speakers"))
    repository, commit = tmp_path / "models--org--speakers", "a" * 40
    shutil.copytree(pipeline, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    settings = DiarizationSettings(model="org/speakers")
    assert check_speaker_models(settings) == {"org/speakers": commit}


def test_a_missing_or_hosted_pipeline_is_refused_before_any_work(tmp_path):
    settings = DiarizationSettings(model=str(tmp_path))
    with pytest.raises(VorbaError, match="no pyannote pipeline"):
        check_speaker_models(settings)
    hosted = {"pipeline": {"name": "pyannote.audio.pipelines.pyannoteai.sdk.SDK"}}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(hosted))
    with pytest.raises(UsageError, match="not pyannote's local"):
        check_speaker_models(settings)
