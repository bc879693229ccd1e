"""From settings to a loaded reader. Each engine's libraries load only when it is used."""

import pkgutil

from ray_pipeline.asr.batching import BatchedReader
from ray_pipeline.asr.models import PYTHON_PREFIX, Family, LocalModel, locate_model
from ray_pipeline.asr.protocol import Engine, Reader, WhisperEngine
from ray_pipeline.asr.settings import ReaderSettings
from ray_pipeline.asr.whisper import WhisperReader
from ray_pipeline.errors import UsageError


def load_reader(settings: ReaderSettings, language: str, *, threads: int) -> Reader:
    """Load a model on this process's GPU if it has one, and otherwise on `threads` cores."""
    if settings.model.startswith(PYTHON_PREFIX):
        reader: Reader = pkgutil.resolve_name(settings.model.removeprefix(PYTHON_PREFIX))()
        return reader
    model = locate_model(settings.model, settings.revision)
    if model.family in (Family.WHISPER, Family.CTRANSLATE2_WHISPER):
        whisper = _whisper_engine(model, settings, language, threads)
        return WhisperReader(
            whisper,
            window_s=settings.window_s,
            batch_size=settings.batch_size or whisper.batch_size,
            pack=settings.pack,
            check_language=settings.check_language,
        )
    engine = _engine(model, settings.precision, language, threads)
    batch_s = settings.batch_size * settings.window_s if settings.batch_size else engine.batch_s
    return BatchedReader(engine, window_s=settings.window_s, batch_s=batch_s)


def needs_conversion(settings: ReaderSettings) -> bool:
    """Whether Whisper runs on faster-whisper whatever the hardware."""
    return settings.beam > 1 or settings.engine == "faster-whisper"


def _whisper_engine(
    model: LocalModel, settings: ReaderSettings, language: str, threads: int
) -> WhisperEngine:
    if _suits_torch(model, settings):
        from ray_pipeline.asr.torch_whisper import TorchWhisperEngine

        return TorchWhisperEngine(
            model.path, language=language, precision=settings.precision, threads=threads
        )
    from ray_pipeline.asr.ctranslate import CTranslateEngine, converted

    return CTranslateEngine(
        converted(model),
        language=language,
        precision=settings.precision,
        threads=threads,
        beam=settings.beam,
    )


def _suits_torch(model: LocalModel, settings: ReaderSettings) -> bool:
    files = ("tokenizer.json", "generation_config.json")
    can_load = model.family is Family.WHISPER and all((model.path / n).exists() for n in files)
    if settings.engine == "torch" and not can_load:
        raise UsageError(
            f"engine: torch needs a transformers checkpoint with {' and '.join(files)}, "
            f"which {settings.model} is not"
        )
    if needs_conversion(settings) or not can_load:
        return False
    if settings.engine == "torch":
        return True
    from ray_pipeline.asr.devices import has_fast_int8, pick_device

    return (device := pick_device()).type == "cuda" or has_fast_int8(device)


def _engine(model: LocalModel, precision: str, language: str, threads: int) -> Engine:
    if model.family is Family.PARAKEET:
        from ray_pipeline.asr.parakeet import ParakeetEngine

        return ParakeetEngine(model.path, language=language, precision=precision, threads=threads)
    if model.family is Family.CTC:
        from ray_pipeline.asr.ctc import CtcEngine

        return CtcEngine(model.path, precision=precision, threads=threads)
    from ray_pipeline.asr.nemo import NemoEngine

    return NemoEngine(model.path, precision=precision, threads=threads)
