"""Readers whose text follows from a clip's length, so that a mixed-up row shows as an error."""

from ray_pipeline.asr.protocol import Reading


def text_of(seconds):
    return f"Clipul de țară are {round(seconds * 100)}."


class Exact:
    def read(self, utterances, *, timed):
        return [Reading(self.heard(text_of(each.duration))) for each in utterances]

    def heard(self, text):
        return text


class WithoutDiacritics(Exact):
    def heard(self, text):
        return text.replace("țară", "tara")


def broken():
    raise RuntimeError("its weights are damaged")
