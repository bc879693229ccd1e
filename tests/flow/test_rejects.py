from dataclasses import replace

from ray_pipeline.corpus.settings import FilterSettings
from ray_pipeline.flow.rejects import count_rejects
from ray_pipeline.records import Clip, Ending, Piece, Quality, Reason

LIMITS = FilterSettings().model_dump()
GOOD = Clip(0, 2, "Ana are mere.", text_normalized="ana are mere")


def test_each_reject_is_counted_once_under_its_first_reason():
    clips = (
        GOOD,
        replace(GOOD, end=0.5, agreement=0.1),
        replace(GOOD, agreement=0.1),
        replace(GOOD, agreement=0.1, reason=Reason.INVENTED_TEXT),
        replace(GOOD, quality=Quality(snr_db=1)),
    )
    endings = [Ending("a", 1, 10), Ending("b", 1, 10, reason=Reason.NO_SPEECH)]
    counts = count_rejects([Piece("a", 0, 0, 10, clips=clips)], endings, LIMITS)
    reasons = ["too_short", "readers_disagree", "invented_text", "low_snr", "no_speech"]
    assert counts == dict.fromkeys(reasons, 1)


def test_a_pack_with_no_clips_has_no_rejects():
    assert not count_rejects([Piece("a", 0, 0, 10)], [], LIMITS)
