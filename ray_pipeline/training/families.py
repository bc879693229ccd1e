"""What differs between model families: the base model, its output units, and its learner."""

import io
import itertools
import json
import re
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import yaml
from numpy.typing import NDArray

from ray_pipeline.asr.frames import wav2vec2_frames
from ray_pipeline.asr.models import Family, LocalModel, locate_model
from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.records import SAMPLE_RATE
from ray_pipeline.training.settings import ModelSettings, TrainRecipe, XlsrSettings

if TYPE_CHECKING:
    from ray_pipeline.training.step import Learner

TEXTS_AT_ONCE = 100_000
MOST_TOKENIZER_TEXTS = 1_000_000

Counts = NDArray[np.int64]


@dataclass(frozen=True)
class Base:
    """What planning needs of the model to start from. Reading it loads no weights."""

    files: LocalModel
    layers: int
    frames: Callable[[Counts], Counts]  # of clips with that many samples; never an overestimate


def is_nemo_name(base: str) -> bool:
    return bool(re.fullmatch(r"stt_\w+", base)) and not Path(base).exists()


def find_base(settings: ModelSettings) -> Base:
    if is_nemo_name(settings.base):
        files = LocalModel(_fetch_from_nemo(settings.base), settings.base, Family.NEMO)
    else:
        files = locate_model(settings.base, settings.revision)
    wanted = Family.CTC if isinstance(settings, XlsrSettings) else Family.NEMO
    if files.family != wanted:
        kind = "a wav2vec 2.0 model" if wanted == Family.CTC else "a .nemo file"
        raise UsageError(f"model.base: {settings.base} is not {kind}, as {settings.family} needs")
    base = _wav2vec2_base(files) if wanted == Family.CTC else _nemo_base(files)
    if settings.frozen_layers > base.layers:
        raise UsageError(f"model.frozen_layers: {settings.base} has only {base.layers} layers")
    return base


def _wav2vec2_base(files: LocalModel) -> Base:
    config = json.loads((files.path / "config.json").read_bytes())
    return Base(
        files,
        config["num_hidden_layers"],
        lambda samples: wav2vec2_frames(samples, config["conv_kernel"], config["conv_stride"]),
    )


def _nemo_base(files: LocalModel) -> Base:
    try:
        with tarfile.open(files.path) as archive:
            member = next(m for m in archive if m.name.endswith("model_config.yaml"))
            config = yaml.safe_load(archive.extractfile(member) or "")
    except (tarfile.TarError, EOFError, StopIteration, yaml.YAMLError):
        raise UsageError(f"{files.path} is damaged, or is not a .nemo file") from None
    if not {"aux_ctc", "joint", "tokenizer"} <= config.keys():
        raise UsageError(f"{files.path} is not a hybrid transducer and CTC model with subwords")
    hop = round(config["preprocessor"]["window_stride"] * SAMPLE_RATE)
    hop *= config["encoder"]["subsampling_factor"]
    return Base(files, config["encoder"]["n_layers"], lambda samples: samples // hop)


def _fetch_from_nemo(name: str) -> Path:
    from filelock import FileLock

    from ray_pipeline.asr.nemo import import_models

    hybrid = import_models().EncDecHybridRNNTCTCBPEModel
    from nemo.utils.data_utils import resolve_cache_dir

    known = [model.pretrained_model_name for model in hybrid.list_available_models()]
    if name not in known:
        raise UsageError(f"model.base: NeMo has no hybrid model {name}; it has {', '.join(known)}")
    try:
        with FileLock(resolve_cache_dir() / "vorba.lock"):  # a node's workers share one download
            return Path(hybrid.from_pretrained(name, return_model_file=True))
    except (OSError, ValueError) as error:
        raise VorbaError(
            f"could not download {name} from NVIDIA ({error}); give its .nemo file as model.base"
        ) from error


def make_vocabulary(settings: ModelSettings, texts: pa.ChunkedArray, seed: int) -> bytes:
    """The output units for these labels: their characters, or a SentencePiece model."""
    characters = {" "}.union(*("".join(part) for part in _in_parts(texts)))
    if isinstance(settings, XlsrSettings):
        return "".join(sorted(characters)).encode()
    import sentencepiece

    if settings.vocabulary_size <= len(characters):
        raise UsageError(
            f"model.vocabulary_size must be over {len(characters)}, the characters in the labels"
        )
    chosen = np.random.default_rng(seed).permutation(len(texts))[:MOST_TOKENIZER_TEXTS]
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(text for part in _in_parts(texts.take(chosen)) for text in part),
        model_writer=model,
        model_type="bpe",
        vocab_size=settings.vocabulary_size,
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",  # labels are normalised already
        max_sentence_length=1 << 16,
        bos_id=-1,
        eos_id=-1,
        minloglevel=2,
    )
    return model.getvalue()


def fits_ctc(
    settings: ModelSettings, vocabulary: bytes, texts: pa.ChunkedArray, frames: Counts
) -> NDArray[np.bool_]:
    """CTC needs a frame for each token, and one more between two that are the same."""
    encode: Callable[[list[str]], list[Any]] = list
    if not isinstance(settings, XlsrSettings):
        encode = _sentencepiece(vocabulary).encode
    fits: NDArray[np.bool_] = frames > 2 * pc.utf8_length(texts).to_numpy()
    doubtful = np.flatnonzero(~fits)
    needed = [
        len(tokens) + sum(a == b for a, b in itertools.pairwise(tokens))
        for part in _in_parts(texts.take(doubtful))
        for tokens in encode(part)
    ]
    fits[doubtful] = frames[doubtful] >= needed
    return fits


def load_learner(recipe: TrainRecipe, vocabulary: bytes, scratch: Path, on_gpu: bool) -> "Learner":
    """`scratch` must last as long as the learner: NeMo reads its tokenizer again when it saves."""
    settings, checkpointing = recipe.model, recipe.run.gradient_checkpointing
    path = find_base(settings).files.path
    if isinstance(settings, XlsrSettings):
        from ray_pipeline.training.xlsr import load_xlsr

        return load_xlsr(
            path,
            vocabulary.decode(),
            gradient_checkpointing=checkpointing,
            compile=recipe.run.compile and on_gpu,
            **settings.model_dump(exclude={"family", "base", "revision"}),
        )
    from ray_pipeline.training.fastconformer import FastConformerLearner

    write_tokenizer(vocabulary, scratch)
    return FastConformerLearner(path, scratch, settings, gradient_checkpointing=checkpointing)


def write_tokenizer(vocabulary: bytes, folder: Path) -> None:
    """A SentencePiece model as the three files that NeMo expects."""
    model = _sentencepiece(vocabulary)
    pieces = [(model.id_to_piece(i), model.get_score(i)) for i in range(len(model))]
    (folder / "tokenizer.model").write_bytes(vocabulary)
    (folder / "tokenizer.vocab").write_text("".join(f"{p}\t{s}\n" for p, s in pieces), "utf-8")
    (folder / "vocab.txt").write_text("".join(f"{piece}\n" for piece, _ in pieces), "utf-8")


def _sentencepiece(vocabulary: bytes) -> Any:
    import sentencepiece

    return sentencepiece.SentencePieceProcessor(model_proto=vocabulary)


def _in_parts(texts: pa.ChunkedArray) -> Iterator[list[str]]:
    for first in range(0, len(texts), TEXTS_AT_ONCE):
        yield texts[first : first + TEXTS_AT_ONCE].to_pylist()
