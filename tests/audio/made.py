"""Speech and media files that tests make for themselves."""

import functools
import subprocess

import numpy as np
import soundfile

from ray_pipeline.audio.pieces import read_pieces
from ray_pipeline.audio.settings import AudioSettings
from ray_pipeline.audio.synthesis import speak
from ray_pipeline.records import SAMPLE_RATE, Recording

SENTENCES = (
    "Ședința de astăzi începe la ora zece.",
    "Copiii se joacă în curtea școlii.",
    "Trenul ajunge mâine dimineață în gară.",
    "Guvernul a aprobat un nou proiect de lege.",
    "Apa râului este rece și limpede.",
    "Vă mulțumesc pentru atenția acordată.",
)


@functools.cache
def sentence(index):
    """Tightly trimmed, so that a test knows where its speech starts and ends."""
    spoken = speak(SENTENCES[index])
    audible = np.flatnonzero(np.abs(spoken) > 0.005)
    return spoken[audible[0] : audible[-1]]


def silence(seconds):
    return np.zeros(round(seconds * SAMPLE_RATE), np.float32)


def hiss(length, level, seed=0):
    return (level * np.random.default_rng(seed).standard_normal(length)).astype(np.float32)


def talk(count=3, pause_s=0.6, noise=1e-3):
    """Sentences with a pause around each, and the true start and end of every one."""
    parts, spans = [silence(pause_s)], []
    for index in range(count):
        start = sum(map(len, parts)) / SAMPLE_RATE
        parts += [sentence(index % len(SENTENCES)), silence(pause_s)]
        spans.append((start, start + len(parts[-2]) / SAMPLE_RATE))
    samples = np.concatenate(parts)
    return samples + hiss(len(samples), noise), spans


def write(path, samples, rate=SAMPLE_RATE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb") as file:
        soundfile.write(file, samples, rate, **{"format": "WAV", "subtype": "PCM_16"} | options)
    return path


def convert(ffmpeg, source, target, options=""):
    subprocess.run([ffmpeg, "-v", "error", "-i", source, *options.split(), target], check=True)
    return target


def odd_media(shared, speech, folder):
    subprocess.run(["bash", shared / "tools/make_odd_media.sh", speech, folder], check=True)
    return folder


def read(recording, **settings):
    """The pieces and the ending of a Recording or a path, at the source's own level."""
    if not isinstance(recording, Recording):
        recording = Recording("id", str(recording), "test")
    *pieces, ending = read_pieces(recording, AudioSettings(**{"loudness_lufs": None} | settings))
    return pieces, ending


def compare(samples, start_s, reference):
    """How late the samples are against the looped reference, how alike, and how much louder."""
    reach, samples = SAMPLE_RATE // 4, samples[: 3 * SAMPLE_RATE]
    first = round(start_s * SAMPLE_RATE) - reach
    around = reference.take(range(first, first + len(samples) + 2 * reach), mode="wrap")
    spectra = np.fft.rfft(around, 1 << 16) * np.fft.rfft(samples, 1 << 16).conj()
    products = np.abs(np.fft.irfft(spectra)[: 2 * reach])
    shift = int(products.argmax())
    own, other = np.linalg.norm(samples), np.linalg.norm(around[shift : shift + len(samples)])
    return (reach - shift) / SAMPLE_RATE, products[shift] / own / other, own / other
