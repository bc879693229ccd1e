import math

import numpy as np
import pytest
import torch
from torch import distributed, multiprocessing
from transformers import Wav2Vec2ForCTC

from ray_pipeline.errors import UsageError
from ray_pipeline.training import fastconformer
from ray_pipeline.training.loop import learning_rate
from ray_pipeline.training.settings import OptimizerSettings
from ray_pipeline.training.step import Stepper
from ray_pipeline.training.xlsr import XlsrLearner, load_xlsr
from tests.training import tiny

CPU = torch.device("cpu")
FAMILIES = ["xlsr", "fastconformer"]
CHARACTERS = "".join(sorted(set("".join(tiny.TEXTS))))
UNEVEN = [[0, 1, 3], [2], [4, 5]]


def gradient(learner, batches, characters=100):
    stepper = Stepper(learner, CPU, torch.float32)
    stepper.accumulate([tiny.noise_batch(members) for members in batches], characters)
    return torch.cat([w.grad.flatten() for w in learner.parameters() if w.grad is not None])


def assert_same(got, wanted, tolerance=1e-4):
    assert wanted.norm() > 0
    assert (got - wanted).norm() < tolerance * wanted.norm()


def steady_learner(family, path, scratch, *overrides):
    frozen = ["model.freeze_batch_norm=true"] * (family == "fastconformer")
    return tiny.learner(family, path, scratch, *frozen, *overrides)


def _as_one_of_two(rank, paths, folder):
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
    scratch = folder / str(rank)
    scratch.mkdir()
    for family, path in paths.items():
        found = gradient(steady_learner(family, path, scratch), UNEVEN[rank::2])
        torch.save(found, scratch / f"{family}.pt")
    # LayerDrop with recomputation is a known way to hang or fail DistributedDataParallel.
    options = ["model.layerdrop=0.5", "model.time_mask=0.1", "run.gradient_checkpointing=true"]
    stepper = Stepper(tiny.learner("xlsr", paths["xlsr"], scratch, *options), CPU, torch.float32)
    for step in range(4):
        stepper.accumulate([tiny.noise_batch(m, 9 * step + m[0]) for m in UNEVEN[rank::2]], 100)
        stepper.update(1e-3)
    torch.save(stepper.state()["model"], scratch / "dropped.pt")
    distributed.destroy_process_group()


def test_two_workers_with_uneven_batches_give_the_gradient_of_one(base, tmp_path):
    paths = {family: base(family) for family in FAMILIES}
    multiprocessing.spawn(_as_one_of_two, (paths, tmp_path), nprocs=2)
    for family, path in paths.items():
        alone = gradient(steady_learner(family, path, tmp_path), UNEVEN)
        for rank in "01":
            assert_same(torch.load(tmp_path / rank / f"{family}.pt"), alone)
    torch.testing.assert_close(*(torch.load(tmp_path / rank / "dropped.pt") for rank in "01"))


@pytest.mark.parametrize("family", FAMILIES)
def test_accumulated_batches_give_the_gradient_of_one_large_batch(family, base, tmp_path):
    parts = gradient(steady_learner(family, base(family), tmp_path), UNEVEN)
    assert_same(parts, gradient(steady_learner(family, base(family), tmp_path), [range(6)]), 1e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_gradient_checkpointing_changes_no_gradient_even_with_dropout(family, base, tmp_path):
    def found(on):
        options = ["model.dropout=0.2", f"run.gradient_checkpointing={on}"]
        return gradient(tiny.learner(family, base(family), tmp_path, *options), UNEVEN)

    assert_same(found(True), found(False))


@pytest.mark.parametrize(
    "layout",
    [{}, {"feat_extract_norm": "group", "do_stable_layer_norm": False, "conv_bias": False}],
)
def test_the_packed_loss_and_gradient_are_those_of_transformers_on_each_clip(layout):
    config = tiny.wav2vec2_config(
        **layout, vocab_size=len(CHARACTERS) + 2, mask_time_prob=0, layerdrop=0
    )
    torch.manual_seed(0)
    model, batch = Wav2Vec2ForCTC(config).eval(), tiny.noise_batch(range(6))
    ours = XlsrLearner(model, CHARACTERS)(batch)
    theirs = sum(
        model(
            torch.tensor((clip - clip.mean()) / clip.std()).float()[None],
            labels=torch.tensor([[CHARACTERS.index(c) + 2 for c in text]]),
        ).loss
        for clip, text in zip(batch.clips, batch.texts, strict=True)
    )
    assert_same(ours, theirs)
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    assert_same(
        *(
            torch.cat([g.flatten() for g in torch.autograd.grad(loss, trained)])
            for loss in (ours, theirs)
        ),
        1e-3,
    )


@pytest.mark.parametrize("most_scores", [10**9, 1])
def test_the_hybrid_loss_and_gradient_are_nemos_own(most_scores, base, tmp_path, monkeypatch):
    from benchmarks.training_nemo import as_nemo_batch

    monkeypatch.setattr(fastconformer, "MOST_JOINT_SCORES", most_scores)
    learner = tiny.learner("fastconformer", base("fastconformer"), tmp_path).eval()
    model, batch = learner.model, tiny.noise_batch([0, 2, 5])
    audio, samples, labels, lengths = as_nemo_batch(model, batch)
    encoded, frames = model(input_signal=audio, input_signal_length=samples)
    predicted, _, _ = model.decoder(targets=labels, target_length=lengths)
    joint = model.joint.joint(encoded.transpose(1, 2), predicted.transpose(1, 2))
    given = {"targets": labels, "input_lengths": frames, "target_lengths": lengths}
    ctc = model.ctc_loss(log_probs=model.ctc_decoder(encoder_output=encoded), **given)
    theirs = 0.7 * model.loss(log_probs=joint, **given) + 0.3 * ctc
    ours = learner(batch) / 3
    assert_same(ours, theirs)
    weights = list(model.parameters())
    assert_same(
        *(
            torch.cat([g.flatten() for g in torch.autograd.grad(loss, weights)])
            for loss in (ours, theirs)
        ),
        1e-3,
    )


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_mixed_precision_learns(family, dtype, base, tmp_path):
    stepper = Stepper(tiny.learner(family, base(family), tmp_path), CPU, dtype)
    losses = []
    for _ in range(8):
        losses.append(stepper.accumulate([tiny.noise_batch([2, 4])], 9).item())
        stepper.update(3e-3)
    assert losses[-1] < 0.8 * losses[0]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_step_that_is_not_finite_changes_nothing(family, base, tmp_path):
    learner = tiny.learner(family, base(family), tmp_path)
    stepper = Stepper(learner, CPU, torch.float32)
    before = {name: value.clone() for name, value in learner.state_dict().items()}
    first = next(m for m in learner.modules() if isinstance(m, torch.nn.Linear))
    first.register_forward_hook(lambda _, __, output: output * math.inf)
    stepper.accumulate([tiny.noise_batch([0, 1])], 30)
    assert not math.isfinite(stepper.update(1e-3))
    torch.testing.assert_close(learner.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize("family", FAMILIES)
def test_frozen_layers_stay_as_they_are_and_the_others_move(family, base, tmp_path):
    learner = tiny.learner(family, base(family), tmp_path, "model.frozen_layers=1")
    stepper = Stepper(learner, CPU, torch.float32)
    before = {name: value.clone() for name, value in learner.state_dict().items()}
    stepper.accumulate([tiny.noise_batch([0, 1])], 30)
    stepper.update(1e-3)
    moved = " ".join(k for k, v in learner.state_dict().items() if not torch.equal(v, before[k]))
    assert "encoder.layers.1." in moved
    for part in ("encoder.layers.0.", "feature_extractor", "pre_encode", "feature_projection"):
        assert part not in moved


@pytest.mark.parametrize(
    ("family", "mask"),
    [
        ("xlsr", "model.time_mask=0.3"),
        ("xlsr", "model.feature_mask=0.3"),
        ("fastconformer", "model.time_masks=10"),
        ("fastconformer", "model.frequency_masks=2"),
    ],
)
def test_masks_follow_the_seed_of_the_batch(family, mask, base, tmp_path):
    stepper = Stepper(tiny.learner(family, base(family), tmp_path, mask), CPU, torch.float32)
    first, other, again = (stepper.accumulate([tiny.noise_batch([0, 1], s)], 30) for s in (1, 2, 1))
    assert first == again != other


def test_a_new_vocabulary_starts_from_the_rows_of_an_old_head(base, tmp_path):
    load_xlsr(base("xlsr"), " ab").export(tmp_path)
    old = Wav2Vec2ForCTC.from_pretrained(tmp_path).lm_head.weight
    new = load_xlsr(tmp_path, " bză").model.lm_head.weight
    assert torch.equal(new[[0, 2, 3, 5]], old[[0, 2, 4, 3]])  # blank, space, b, and ă from a
    assert len(new) == 6


def test_a_base_model_with_missing_weights_is_refused(tmp_path):
    Wav2Vec2ForCTC(tiny.wav2vec2_config()).save_pretrained(tmp_path)
    tiny.wav2vec2_config(num_hidden_layers=3).save_pretrained(tmp_path)
    with pytest.raises(UsageError, match="lacks 16 weights"):
        load_xlsr(tmp_path, " ab")


@pytest.mark.parametrize("decay", ["linear", "cosine"])
def test_the_rate_rises_to_its_peak_and_falls_almost_to_zero(decay):
    settings = OptimizerSettings(learning_rate=1.0, decay=decay)
    rates = np.array([learning_rate(settings, step, 100) for step in range(100)])
    assert rates[:10] == pytest.approx(np.arange(1, 11) / 10)
    assert (np.diff(rates[10:]) < 0).all()
    assert 0 < rates[-1] < 0.02
    assert learning_rate(settings, 0, 1) == 1.0
