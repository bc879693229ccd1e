"""Nothing vanishes: every input, clip and second is somewhere."""

import tempfile
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ray_pipeline.cli.funnel import print_summary
from ray_pipeline.corpus.reading import open_corpus
from ray_pipeline.corpus.wording import MEANINGS
from ray_pipeline.records import Ending, Piece, Reason, Span
from tests.corpus.made_up import GOOD, Build, clip, clips, recording, sentence

FAULTS = [
    {},
    {},
    {"agreement": 0.5},
    {"edge_db": 1.0},
    {"reason": Reason.INVENTED_TEXT},
    {"quality": replace(GOOD, snr_db=2.0)},
    {"text_normalized": ""},
]
a_clip = st.tuples(st.integers(0, 12), st.sampled_from([0.5, 2.0, 4.0]), st.sampled_from(FAULTS))
a_piece = st.tuples(
    st.lists(a_clip, max_size=4), st.sampled_from(["whole", "after a hole", "poison"])
)
a_file = st.tuples(
    st.lists(a_piece, max_size=3),
    st.sampled_from(["read", "read", "read", "junk", "no ending", "lost piece", "over limit"]),
    st.sampled_from([None, "Ana", "Ion"]),
)


def add_file(build, name, pieces, fate, speaker):
    """Its true seconds, and how many of its clips should be published."""
    made, now, count = recording(name, speaker=speaker), 0.0, 0
    for index, (cuts, state) in enumerate(pieces):
        start = now + 2 * (state == "after a hole")
        cut = [clip(sentence(t), start + 5 * n, s, **f) for n, (t, s, f) in enumerate(cuts)]
        now = start + 5 * len(cut) + 1
        reason = Reason.POISON if state == "poison" else None
        speech = (Span(start, now - 0.5),)
        build.store.commit(
            Piece(made.id, index, start, now, speech=speech, clips=cut, reason=reason)
        )
        count += 0 if reason else len(cut)
    if fate != "no ending":
        reason = Reason.OVER_LIMIT if fate == "over limit" else None
        build.store.commit_ending(
            Ending(made.id, len(pieces) + (fate == "lost piece"), now, (), reason)
        )
    build.inventory.append(
        replace(made, duration=now, reason=Reason.JUNK if fate == "junk" else None)
    )
    return now, count if fate in ("read", "over limit") else 0


@settings(max_examples=25)
@given(st.lists(a_file, max_size=5), st.sampled_from([None, 0.001]))
def test_clips_and_seconds_add_up_from_input_to_output(files, cap_hours):
    with tempfile.TemporaryDirectory() as folder:
        build = Build(folder)
        truth = [add_file(build, f"file{n}", *file) for n, file in enumerate(files)]
        funnel = build.publish(max_speaker_hours=cap_hours).funnel
        corpus = open_corpus(folder)
        kept = [row for split in corpus.splits for row in corpus.metadata(split).to_pylist()]
        rejected = corpus.metadata("rejected").to_pylist()
        inputs = corpus.recordings().to_pylist()

    cut = sum(count for _, count in truth)
    assert len({row["id"] for row in kept + rejected}) == len(kept + rejected) == cut
    assert (funnel.cut.count, funnel.kept.count) == (cut, len(kept))
    assert sum(amount.count for amount in funnel.rejected.values()) == len(rejected)
    assert {row["reason"] for row in rejected} <= set(Reason)
    assert funnel.kept.seconds == pytest.approx(sum(row["end"] - row["start"] for row in kept))

    amounts = [*funnel.rejected_inputs.values(), *funnel.rejected.values()]
    amounts += [funnel.unfinished, funnel.set_aside, funnel.kept]
    parts = [funnel.holes_s, funnel.non_speech_s, funnel.uncut_speech_s]
    parts += [amount.seconds for amount in amounts]
    assert min(parts) > -1e-6
    assert sum(parts) == pytest.approx(sum(seconds for seconds, _ in truth))
    assert funnel.inputs.seconds == pytest.approx(sum(parts))

    assert len(inputs) == len(files)
    assert all((row["status"] == "rejected") == (row["reason"] is not None) for row in inputs)
    assert sum(row["kept_clips"] for row in inputs) == len(kept)


def test_holes_set_aside_pieces_and_warnings_are_shown(tmp_path, capsys):
    build, made = Build(tmp_path), recording("a", warnings=("odd header",))
    poisoned = Piece(made.id, 1, 15, 45, reason=Reason.POISON, detail="the reader crashed")
    good = Piece(made.id, 0, 0, 10, speech=(Span(0, 9),), clips=tuple(clips(3)))
    build.store.commit_many([good, poisoned], [Ending(made.id, 2, 45.0, ("5 s are damaged",))])
    build.inventory += [made, recording("b", duration=7.0)]
    summary = build.publish()

    funnel = summary.funnel
    assert (funnel.holes_s, funnel.set_aside.seconds, funnel.uncut_speech_s) == (5, 30, 3)
    assert (funnel.non_speech_s, funnel.unfinished.seconds) == (1, 7)
    assert "unfinished" in summary.failure
    first, second = open_corpus(tmp_path).recordings().to_pylist()
    assert first["warnings"] == [
        "odd header",
        "5 s are damaged",
        "piece 1 (30 s) set aside: the reader crashed",
    ]
    assert (first["status"], second["status"]) == ("kept", "unfinished")
    print_summary(summary)
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "- Set aside after failures 1 piece 30.0 s 57.7%" in lines
    assert "Kept 3 clips 6.0 s 11.5%" in lines


def test_two_downloads_of_the_same_bytes_are_kept_once(tmp_path):
    build = Build(tmp_path)
    for name in ("b", "a"):
        build.add(name, clips(3, ord(name)), sha256="same", duration=9.0)
    assert build.publish().funnel.rejected_inputs["duplicate"].count == 1
    rows = open_corpus(tmp_path).recordings().select(["recording", "status"]).to_pydict()
    assert rows == {"recording": ["/audio/a.wav", "/audio/b.wav"], "status": ["kept", "rejected"]}


def test_every_reason_has_plain_words():
    assert set(MEANINGS) == set(Reason)
