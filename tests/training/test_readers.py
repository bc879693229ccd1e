"""wav2vec 2.0 and NeMo models as readers."""

import numpy as np
import pytest
from omegaconf import OmegaConf, open_dict

from ray_pipeline.asr import nemo
from ray_pipeline.asr.ctc import CtcEngine
from ray_pipeline.asr.frames import greedy_words
from ray_pipeline.asr.models import locate_model
from ray_pipeline.audio.synthesis import speak
from ray_pipeline.errors import UsageError
from ray_pipeline.records import Word

SLIVERS = [np.zeros(0, np.float32), np.zeros(100, np.float32)]


def test_frames_spell_timed_words():
    tokens = np.array([0, 2, 2, 0, 2, 1, 1, 0, 3, 4, 0, 4])
    words = greedy_words(tokens, ["", " ", "a", "b", " c"], 1.0, duration=11.5)
    assert words == (Word("aa", 1, 5), Word("b", 8, 9), Word("c", 9, 10), Word("c", 11, 11.5))


def test_wav2vec2_base_gives_the_words_and_times_of_the_pipeline_whatever_the_batch():
    from transformers import pipeline

    folder = locate_model("facebook/wav2vec2-base-960h").path
    clips = [speak("good morning to you", "en"), speak("the water is very cold today", "en")]
    *heard, empty, sliver = CtcEngine(folder, precision="float32").read_batch(clips + SLIVERS)
    recognise = pipeline("automatic-speech-recognition", model=str(folder))
    assert empty == sliver == ()
    for words, samples in zip(heard, clips, strict=True):
        chunks = recognise(samples, return_timestamps="word")["chunks"]
        assert len(words) > 2
        assert [word.text for word in words] == [chunk["text"] for chunk in chunks]
        times = np.array([(word.start, word.end) for word in words])
        assert times == pytest.approx(np.array([chunk["timestamp"] for chunk in chunks]))


def test_a_model_that_was_never_fine_tuned_is_refused(base):
    with pytest.raises(UsageError, match="fine-tune it first"):
        CtcEngine(base("xlsr"))


@pytest.mark.parametrize("kind", ["hybrid", "transducer"])
def test_a_nemo_model_reads_clips_of_any_length(kind, base, tmp_path):
    file = base("fastconformer")
    if kind == "transducer":
        config = OmegaConf.create(OmegaConf.to_container(nemo.restore(file).cfg))
        with open_dict(config):
            del config.aux_ctc, config.target
            config.tokenizer = {"dir": str(file.parent), "type": "bpe"}
        file = tmp_path / "transducer.nemo"
        nemo.import_models().EncDecRNNTBPEModel(config).save_to(str(file))
    clips = [speak("bună ziua tuturor"), *SLIVERS]
    heard = nemo.NemoEngine(file).read_batch(clips)
    assert heard[0], "random weights say something"
    for words, samples in zip(heard, clips, strict=True):
        assert all(0 <= word.start <= word.end <= len(samples) / 16000 for word in words)


def test_a_file_that_is_no_nemo_model_is_named(tmp_path):
    (tmp_path / "a.nemo").write_text("nothing")
    with pytest.raises(UsageError, match=r"a\.nemo is not a NeMo"):
        nemo.NemoEngine(tmp_path / "a.nemo")
