import numpy as np

from ray_pipeline.audio.synthesis import speak


def test_a_sentence_sounds_the_same_whatever_was_said_before():
    first = speak("Vă mulțumesc foarte mult.")
    speak("Nobody knew the answer.", "en+klatt", 200)
    np.testing.assert_array_equal(speak("Vă mulțumesc foarte mult."), first)
