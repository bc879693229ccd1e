"""Greedy Whisper on torch, which checks a draft several tokens at a time.

A guess is kept only where Whisper itself chooses it, so in float32 a draft changes no token. In
narrower formats it can tip a near tie, as a change of batch can.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ray_pipeline.asr.drafts import Draft
from ray_pipeline.asr.fragments import token_texts, whole_words
from ray_pipeline.asr.protocol import WindowReading
from ray_pipeline.asr.torch_lanes import in_lanes
from ray_pipeline.asr.torch_layers import Checkpoint
from ray_pipeline.asr.torch_whisper_decoder import WhisperDecoder
from ray_pipeline.asr.torch_whisper_encoder import FRAME_SAMPLES, WhisperEncoder
from ray_pipeline.asr.torch_whisper_times import alignment_costs, first_frames
from ray_pipeline.errors import UsageError
from ray_pipeline.records import SAMPLE_RATE, Samples, Word

TOKEN_CAP = 224  # the longest text that Whisper was trained to write for one window
_CACHED_WORDS = 100_000


@dataclass(slots=True)
class Decoding:
    """One window's reading so far."""

    window: int
    draft: Draft | None
    tokens: list[int] = field(default_factory=list)
    finished: bool = False
    hit_token_cap: bool = False
    language_probability: float | None = None


class TorchWhisperEngine:
    @torch.inference_mode()
    def __init__(self, folder: Path, *, language: str, precision: str, threads: int) -> None:
        torch.set_num_threads(threads)
        weights = Checkpoint(folder, precision)
        config = weights.settings("config.json")
        generation = weights.settings("generation_config.json")
        self._tokenizer = tokenizer = weights.tokenizer()
        self._prompt = _prompt(generation, language, folder)
        self._end: int = config["eos_token_id"]
        self.encoder = WhisperEncoder(weights, config)
        self.decoder = WhisperDecoder(weights, config, generation, self._prompt)
        self._token_text = functools.cache(lambda token: tokenizer.decode([token]))
        self._encode_word = functools.lru_cache(_CACHED_WORDS)(
            lambda word: tokenizer.encode(word, add_special_tokens=False).ids
        )
        self._device = weights.device
        on_gpu = weights.device.type == "cuda"
        self.batch_size = _gpu_batch_size(config, weights.dtype) if on_gpu else 16
        self.encoder_batch_size = 8 if on_gpu else 1
        self.guesses_per_pass = 11 if on_gpu else 5  # each costs a CPU real arithmetic

    @torch.inference_mode()
    def read_windows(
        self, windows: Sequence[Samples], drafts: Sequence[str | None], *, timed: bool
    ) -> list[WindowReading]:
        if not windows:
            return []
        try:
            self.listen(windows)
            decodings = self.decode(drafts)
            words = self._timed_words(decodings, windows) if timed else [()] * len(windows)
        except torch.OutOfMemoryError:
            self.decoder.release()  # or a smaller batch would find no more room than this one
            raise
        return [
            WindowReading(
                self._tokenizer.decode(decoding.tokens).strip(),
                own_words,
                decoding.hit_token_cap,
                decoding.language_probability,
            )
            for decoding, own_words in zip(decodings, words, strict=True)
        ]

    @torch.inference_mode()
    def listen(self, windows: Sequence[Samples]) -> None:
        """Encode windows for `decode`."""
        self.decoder.reserve(len(windows))

        def listen_from(first: int) -> None:
            group = windows[first : first + self.encoder_batch_size]
            self.decoder.listen(first, self.encoder(group))

        in_lanes(listen_from, range(0, len(windows), self.encoder_batch_size), self._device)

    @torch.inference_mode()
    def decode(self, drafts: Sequence[str | None]) -> list[Decoding]:
        """Read the windows just listened to, once."""
        decodings = [
            Decoding(window, Draft(text, self._encode_word) if text else None)
            for window, text in enumerate(drafts)
        ]
        rows = list(decodings)
        self._advance(rows, opening=True)
        for decoding, chance in zip(rows, self.decoder.language_probabilities(), strict=False):
            decoding.language_probability = chance
        while rows := self._compacted(rows):
            self._advance(rows, opening=False)
        return decodings

    def _advance(self, rows: list[Decoding], *, opening: bool) -> None:
        """One pass, in which each row gains its right guesses and one token more."""
        known = len(self._prompt) if opening else 1
        guesses = [
            row.draft.guess(self.guesses_per_pass) if row.draft and not row.finished else []
            for row in rows
        ]
        width = known + (self.guesses_per_pass if any(guesses) else 0)
        inputs = np.zeros((self.decoder.padded(len(rows)), 2 + width), np.int64)
        inputs[:, 0] = -1
        for line, row, guessed in zip(inputs, rows, guesses, strict=False):
            if not row.finished:
                position = len(self._prompt) + len(row.tokens) - known
                given = self._prompt if opening else row.tokens[-1:]
                line[: 2 + known + len(guessed)] = [row.window, position, *given, *guessed]
        for row, guessed, chosen in zip(rows, guesses, self.decoder.choose(inputs), strict=False):
            if not row.finished:
                self._accept(row, guessed, chosen[known - 1 :])

    def _accept(self, row: Decoding, guessed: list[int], chosen: list[int]) -> None:
        before = len(row.tokens)
        for token, guess in zip(chosen, [*guessed, None], strict=False):
            if token == self._end or len(row.tokens) == TOKEN_CAP:
                row.finished, row.hit_token_cap = True, token != self._end
                return
            row.tokens.append(token)
            if token != guess:
                break
        if row.draft:
            row.draft.follow("".join(map(self._token_text, row.tokens[before:])))

    def _compacted(self, rows: list[Decoding]) -> list[Decoding]:
        """Move late rows into finished ones' places, so that a pass reads less of the cache."""
        live = sum(not row.finished for row in rows)
        kept = rows[: self.decoder.padded(live)] if live else []
        free = (index for index, row in enumerate(kept) if row.finished)
        for source in range(len(kept), len(rows)):
            if not rows[source].finished:
                target = next(free)
                self.decoder.move(source, target)
                kept[target] = rows[source]
        return kept

    def _timed_words(
        self, decodings: list[Decoding], windows: Sequence[Samples]
    ) -> list[tuple[Word, ...]]:
        costs = []
        for decoding, samples in zip(decodings, windows, strict=True):
            positions = len(self._prompt) + len(decoding.tokens)
            frames = max(1, len(samples) // FRAME_SAMPLES)
            scores = self.decoder.alignment_scores(decoding.window, positions, frames)
            # A position attends to the speech of the token after it.
            costs.append(alignment_costs(scores)[len(self._prompt) - 1 :])
        words = []
        for decoding, firsts in zip(decodings, first_frames(costs), strict=True):
            times = (firsts * FRAME_SAMPLES / SAMPLE_RATE).tolist()
            texts = token_texts(self._tokenizer, decoding.tokens)
            words.append(whole_words(zip(texts, times[:-1], times[1:], strict=True)))
        return words


def _prompt(generation: dict[str, Any], language: str, folder: Path) -> list[int]:
    try:
        start, untimed = generation["decoder_start_token_id"], generation["no_timestamps_token_id"]
        if language == "en" and not generation.get("lang_to_id"):
            return [start, untimed]
        token = generation["lang_to_id"][f"<|{language}|>"]
        return [start, token, generation["task_to_id"]["transcribe"], untimed]
    except KeyError as error:
        raise UsageError(
            f"language: the Whisper model in {folder} does not know {language!r}: its "
            f"generation_config.json has no {error.args[0]}"
        ) from error


def _gpu_batch_size(config: dict[str, Any], dtype: torch.dtype) -> int:
    """The windows whose cached audio fills a quarter of the card, which other pools share."""
    values = 2 * config["decoder_layers"] * config["max_source_positions"] * config["d_model"]
    fitting = torch.cuda.get_device_properties().total_memory // 4 // (values * dtype.itemsize)
    return int(min(128, max(8, fitting // 8 * 8)))
