"""`make demo`: a corpus from a few minutes of synthetic Romanian, or from the user's audio."""

import argparse
import shutil
import sys
from pathlib import Path

import numpy as np
import soundfile

from ray_pipeline.audio.synthesis import speak
from ray_pipeline.cli.main import main as vorba
from ray_pipeline.records import SAMPLE_RATE

VOICES = {"first": "ro", "second": "ro+klatt"}
WORDS_PER_MINUTE = 140
PAUSE_S = 0.7
SENTENCES = (
    "Vă mulțumesc pentru atenție.",
    "Este o problemă foarte importantă pentru noi.",
    "Avem nevoie de mai multe informații.",
    "Această decizie este foarte importantă.",
    "Guvernul a prezentat astăzi un nou proiect de lege.",
    "Parlamentul European a adoptat acest raport.",
    "Nu sunt de acord cu această propunere.",
    "Situația economică este foarte dificilă.",
    "Am votat în favoarea acestui raport.",
    "Există mai multe soluții pentru această problemă.",
    "Educația este o prioritate pentru România.",
    "Toate statele membre au aceleași obligații.",
    "Vă mulțumesc foarte mult.",
    "Acesta este un pas important.",
    "Sistemul de sănătate are nevoie de investiții.",
    "Nu este prima dată când discutăm despre acest subiect.",
    "Doamnelor și domnilor, bună dimineața.",
    "Astăzi este o zi importantă pentru Europa.",
    "Din păcate, nu avem suficient timp.",
    "Securitatea alimentară este esențială.",
    "Susțin această inițiativă.",
    "Libertatea de exprimare este un drept fundamental.",
    "Este nevoie de o strategie pe termen lung.",
    "Sunt convins că putem găsi o soluție.",
    "Oamenii așteaptă un răspuns de la noi.",
    "Mediul înconjurător trebuie protejat.",
    "Acest lucru nu este posibil.",
    "Dezbaterea continuă mâine dimineață.",
    "În primul rând, este nevoie de transparență.",
    "Ministerul nu a răspuns la această întrebare.",
)


def synthesise(folder: str | Path, sentences: int = len(SENTENCES)) -> None:
    """Two speeches, beside the copy and the broken download that any real folder has."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    pause = np.zeros(round(PAUSE_S * SAMPLE_RATE), np.float32)
    for number, (name, voice) in enumerate(VOICES.items()):
        texts = SENTENCES[:sentences][:: -1 if number else 1]
        parts = [part for text in texts for part in (pause, speak(text, voice, WORDS_PER_MINUTE))]
        speech = np.concatenate([*parts, pause])
        room = np.random.default_rng(number).normal(0, 3e-4, len(speech))
        soundfile.write(folder / f"{name}.flac", speech + room, SAMPLE_RATE)
    shutil.copyfile(folder / "second.flac", folder / "second_copy.flac")
    (folder / "broken.mp3").write_text("<html>404 Not Found</html>")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("demo"))
    parser.add_argument("--audio", help="a folder of your own recordings")
    args = parser.parse_args()
    audio = args.audio or args.out / "audio"
    if not (args.audio or audio.exists()):
        print(f"Synthesising Romanian in {audio}. The models mishear a robot more than a person.")
        synthesise(audio)
    corpus = args.out / ("own-corpus" if args.audio else "corpus")
    return vorba(["build", "--recipe", "laptop", "--prune", f"--out={corpus}", "--", str(audio)])


if __name__ == "__main__":
    sys.exit(main())
