import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import save_file

from benchmarks.gpu.random_models import noise
from ray_pipeline.asr import torch_layers, torch_mel
from ray_pipeline.asr.devices import pick_dtype
from ray_pipeline.asr.torch_layers import Checkpoint, Linear, attend, quantize_rows
from ray_pipeline.errors import UsageError, VorbaError

CPU = torch.device("cpu")


def relative_error(found, expected):
    return float((found.float().cpu() - expected).norm() / expected.norm())


def random(seed, *shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


@settings(max_examples=20)
@given(st.integers(0, 1000), st.integers(1, 40), st.booleans())
def test_an_int8_layer_is_close_to_float32_on_loud_and_quiet_rows(seed, rows, has_bias):
    weight, x = random(seed, 48, 96), random(seed + 1, rows, 96) * 10 ** random(seed + 2, rows, 1)
    bias = random(seed + 3, 48) if has_bias else None
    quantized, scales = quantize_rows(weight)
    found = Linear(quantized, bias, scales.flatten())(x)
    assert max(map(relative_error, found, Linear(weight, bias)(x))) < 0.03


def test_an_int8_row_does_not_depend_on_its_batch_and_silence_stays_zero():
    quantized, scales = quantize_rows(random(0, 48, 96))
    layer = Linear(quantized, None, scales.flatten())
    x = random(1, 3, 96) * torch.tensor([[1.0], [1000.0], [0.0]])
    assert torch.equal(layer(x)[:1], layer(x[:1]))
    assert not layer(x)[2].any()


@pytest.mark.parametrize("offset", [0, 100, -100], ids=["in range", "overflow", "underflow"])
@pytest.mark.parametrize("masked", [False, True])
def test_bfloat16_attention_matches_float32_at_any_size_of_score(monkeypatch, offset, masked):
    monkeypatch.setattr(torch_layers, "_SCORES_IN_CACHE", 4 * 20 * 20)
    query, key, value = random(0, 3, 2, 3, 20, 16).bfloat16()
    query = query / 4
    query[..., 0], key[..., 0] = offset, 1
    bias = torch.ones(20, 20).tril().log() if masked else None
    expected = attend(query.float(), key.float(), value.float(), bias)
    found = attend(query, key, value, bias if bias is None else bias.bfloat16())
    assert relative_error(found, expected) < (0.15 if offset else 0.02)  # 100 is held to ±0.25


@pytest.mark.parametrize("precision", ["auto", "float32", "bfloat16"])
@pytest.mark.parametrize("file", ["shards", "pytorch_model.bin"])
def test_layers_with_one_input_load_as_one_from_any_layout_of_files(tmp_path, precision, file):
    q = {"q.weight": random(0, 8, 32), "q.bias": random(1, 8)}
    k = {"k.weight": random(2, 8, 32)}
    if file == "shards":
        save_file(q, tmp_path / "model-00001-of-00002.safetensors")
        save_file(k, tmp_path / "model-00002-of-00002.safetensors")
    else:
        torch.save(q | k, tmp_path / file)
    weights, x = Checkpoint(tmp_path, precision), random(3, 5, 32)
    expected = torch.cat([(x @ q["q.weight"].T + q["q.bias"]) / 4, x @ k["k.weight"].T], 1)
    found = weights.linear("q", "k", gain=0.25)(x.to(weights.device))
    assert relative_error(found, expected) < 0.02


def test_a_damaged_or_incomplete_model_is_named(tmp_path):
    file = tmp_path / "model.safetensors"
    save_file({"a.weight": random(0, 8, 32)}, file)
    weights = Checkpoint(tmp_path, "float32")
    with pytest.raises(VorbaError, match=r"no weight named b\.weight"):
        weights.linear("b")
    with pytest.raises(VorbaError, match=r"no readable config\.json"):
        weights.settings("config.json")
    with pytest.raises(VorbaError, match=r"no readable tokenizer\.json"):
        weights.tokenizer()
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(VorbaError, match=r"cannot read the weights in .*model\.safetensors"):
        Checkpoint(tmp_path, "float32")


def test_a_precision_that_the_device_lacks_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(torch_layers, "has_fast_int8", lambda device: False)
    assert not Checkpoint(tmp_path, "auto").int8
    with pytest.raises(UsageError, match="int8 needs"):
        Checkpoint(tmp_path, "int8")
    with pytest.raises(UsageError, match="unknown precision"):
        pick_dtype(CPU, "half")


@pytest.mark.parametrize("bands", [80, 128])
def test_features_are_those_of_transformers(bands):
    from transformers import ParakeetFeatureExtractor, WhisperFeatureExtractor

    batch = [noise(2.013, 0), noise(0.7, 1)]
    options = {"sampling_rate": 16_000, "return_tensors": "pt"}
    audio = torch_mel.stack_samples(batch, 480_000, CPU)
    found = torch_mel.whisper_features(audio, torch_mel.whisper_filters(bands))
    expected = WhisperFeatureExtractor(bands)(batch, **options).input_features.mT
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=0)
    lengths = torch.tensor([len(samples) for samples in batch])
    found = torch_mel.parakeet_features(audio, lengths, torch_mel.parakeet_filters(bands))
    expected = ParakeetFeatureExtractor(bands)(batch, **options).input_features
    torch.testing.assert_close(found[:, : expected.shape[1]], expected, atol=1e-3, rtol=0)
