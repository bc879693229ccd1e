import pyarrow as pa
import pytest

from ray_pipeline.clips.filters import FILTERS, failures, with_text_measurements
from ray_pipeline.corpus.settings import FilterSettings


def failed(settings=None, **values):
    row = {rule.measurement: None for rule in FILTERS} | {"start": 1.1, "end": 5.0} | values
    clips = pa.table({name: pa.array([value], pa.float64()) for name, value in row.items()})
    found = failures(clips, FilterSettings(**settings or {}).model_dump())
    return [rule.reason for rule, failing in found.items() if failing[0]]


def test_every_setting_has_a_filter():
    assert {rule.setting for rule in FILTERS} == set(FilterSettings.model_fields)


def test_what_was_not_measured_passes():
    assert failed() == []


@pytest.mark.parametrize(
    ("name", "passing", "failing", "reason"),
    [
        ("end", 2.1, 2.09, "too_short"),
        ("end", 31.1, 31.11, "too_long"),
        ("agreement", 0.96, 0.959, "readers_disagree"),
        ("unmatched_words", 0, 1, "readers_disagree"),
        ("cps", 1.2, 1.19, "speaking_rate"),
        ("cps", 35.5, 35.6, "speaking_rate"),
        ("snr_db", 15, 14.9, "low_snr"),
        ("clipping", 0.0099, 0.01, "clipped"),
        ("silence", 0.49, 0.5, "mostly_silent"),
        ("overlap", 0.05, 0.06, "overlapped_speech"),
        ("edge_db", 40, 3, "cut_mid_word"),
    ],
)
def test_each_default_threshold_falls_where_it_should(name, passing, failing, reason):
    assert failed(**{name: passing}) == []
    assert failed(**{name: failing}) == [reason]


def test_null_turns_a_filter_off():
    assert failed({"min_snr_db": None}, snr_db=-5) == []


def test_a_limit_of_no_clipping_keeps_unclipped_audio():
    assert failed({"max_clipping": 0}, clipping=0) == []
    assert failed({"max_clipping": 0}, clipping=0.001) == ["clipped"]


def test_speaking_rate_counts_characters_rather_than_bytes():
    clips = pa.table({"text_normalized": ["țară și", ""], "start": [1.0, 0], "end": [3.0, 0]})
    measured = with_text_measurements(clips).select(["word_count", "cps"])
    assert measured.to_pydict() == {"word_count": [2, 0], "cps": [3.5, None]}
