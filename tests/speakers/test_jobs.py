"""Real speaker models through the commands."""

import pyarrow.parquet as pq
import pytest

from benchmarks.recordings import join
from ray_pipeline.cli.main import main


@pytest.fixture(scope="module")
def talks(utterances, tmp_path_factory):
    """A folder of two recordings that share one of three readers, and who speaks when."""
    folder = tmp_path_factory.mktemp("talks")
    first = join([utterances(s)[0] for s in ("1998", "2414", "3005")], folder / "first talk.wav")
    second = join(utterances("2414")[1:3], folder / "more/second.wav")
    return folder, first + second


def who(truths, recording, start, end):
    """The readers who have more than an edge of this stretch."""
    return {
        truth.speaker
        for truth in truths
        if str(truth.recording) == recording and min(end, truth.end) - max(start, truth.start) > 0.4
    }


def clips_of(corpus):
    files = [*corpus.glob("data/*/*.parquet"), *corpus.glob("rejected/*/*.parquet")]
    return [row for file in files for row in pq.read_table(file).to_pylist()]


def test_a_build_cuts_at_speakers_links_them_and_obeys_edits(local_ray, pipeline, talks, tmp_path):
    (folder, truths), corpus = talks, tmp_path / "corpus"
    settings = ["language=en", "transcriber.model=openai/whisper-tiny", "validator=null"]
    settings += [f"diarization.model={pipeline}", "clips.cut=turns"]
    assert (
        main(["build", str(folder), "--out", str(corpus), *(f"--set={s}" for s in settings)]) == 0
    )
    pairs = {
        (frozenset(who(truths, clip["recording"], clip["start"], clip["end"])), clip["speaker"])
        for clip in clips_of(corpus)
    }
    assert sorted(sorted(readers) for readers, _ in pairs) == [["1998"], ["2414"], ["3005"]]
    id_of = {min(readers): speaker for readers, speaker in pairs}
    assert len(set(id_of.values())) == 3

    (corpus / "assignments/speakers.csv").write_text(
        f"speaker;name;status\n{id_of['1998']};Ana;\n{id_of['3005']};;exclude\n"
    )
    assert main(["publish", str(corpus)]) == 0
    assert {
        (clip["speaker"], clip["gender"], clip.get("reason") == "speaker_excluded")
        for clip in clips_of(corpus)
    } == {("Ana", "female", False), (id_of["2414"], "male", False), (id_of["3005"], "male", True)}
