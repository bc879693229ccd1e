from dataclasses import replace

import av
import numpy as np
import pytest

from ray_pipeline.audio.encode import encode_flac
from ray_pipeline.flow import download
from ray_pipeline.flow.download import download_all
from ray_pipeline.records import Reason, Recording, Speech
from ray_pipeline.sources.manifests import expand_sources
from ray_pipeline.sources.settings import InputSettings
from ray_pipeline.storage import Location
from tests.sources.remote.loopback import CAPTCHA, QUICK, Reply, Site, film


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture
def corpus(tmp_path):
    return Location.of(tmp_path / "corpus")


def noise(seed):
    return encode_flac(np.random.default_rng(seed).integers(-99, 99, 16_000, np.int16), 16_000)


def fetched(urls, corpus, inputs=None, **settings):
    recordings = expand_sources(urls)[1]
    rows = download_all(recordings, corpus, QUICK.model_copy(update=settings), inputs=inputs)
    return {row.uri.rpartition("/")[2]: row for row in rows}


def test_each_url_is_stored_or_rejected(site, corpus, local_ray, program, tmp_path):
    video = film(program("ffmpeg"), tmp_path / "a.mp4").read_bytes()
    own_file = tmp_path / "own.flac"
    own_file.write_bytes(noise(3))
    bodies = {
        "a.flac": noise(1),
        "copy.flac": noise(1),
        "video.mp4": video,
        "dead.mp3": Reply(status=404),
        "empty.mp3": b"",
        "list.mp3": f"ffconcat version 1.0\nfile {own_file}\n".encode(),
    }
    urls = [site.serve(f"/{name}", body) for name, body in bodies.items()]
    rows = fetched(urls + urls[:1], corpus)
    assert {name: row.reason for name, row in rows.items()} == {
        "a.flac": None,
        "copy.flac": Reason.DUPLICATE,
        "video.mp4": None,
        "dead.mp3": Reason.DOWNLOAD_FAILED,
        "empty.mp3": Reason.EMPTY,
        "list.mp3": Reason.NOT_AUDIO,
    }
    assert len(site.requests) == len(bodies)
    assert Location(rows["a.flac"].stored_at).read() == noise(1)
    assert (rows["a.flac"].duration, rows["a.flac"].sample_rate) == (1.0, 16_000)
    with av.open(rows["video.mp4"].stored_at) as kept:
        assert not kept.streams.video
    assert not (corpus / "work" / "downloads" / "unfinished").files()


def test_nothing_is_fetched_twice_whatever_else_changes(site, corpus, local_ray, monkeypatch):
    [recording] = expand_sources([site.serve("/a.flac", noise(1))])[1]
    stenogram = (Speech("X", "Unu."), Speech("Y", "Doi."))
    [first] = download_all([replace(recording, reference=stenogram)], corpus, QUICK)
    assert first.reference == stenogram
    [strict] = download_all([recording], corpus, QUICK, inputs=InputSettings(min_file_s=5))
    assert strict.reason == Reason.TOO_SHORT

    monkeypatch.setattr(download, "ray_session", None)  # nothing to fetch, so no Ray
    local = Recording("1", "/a.wav", "disk")
    renamed = replace(recording, speaker="Z", reference=stenogram)
    assert download_all([local, renamed], corpus, QUICK) == [local, replace(first, speaker="Z")]
    assert len(site.requests) == 1


def test_a_mended_link_and_a_broken_transfer_are_finished_by_the_next_run(site, corpus, local_ray):
    urls = [
        site.serve("/mended.flac", Reply(status=404), noise(1)),
        site.serve("/broken.flac", Reply(noise(2), cut_after=4000), noise(2)),
    ]
    assert all(row.reason for row in fetched(urls, corpus, retries=0).values())
    assert not any(row.reason for row in fetched(urls, corpus).values())
    assert site.asked("broken")[-1].headers["Range"] == "bytes=4000-"


def test_a_host_gets_no_more_downloads_at_once_than_its_limit(site, corpus, local_ray):
    urls = [site.serve(f"/{n}.flac", Reply(noise(n), delay_s=0.3)) for n in range(7)]
    assert not any(row.reason for row in fetched(urls, corpus, per_host=2).values())
    assert site.most_busy <= 2


def test_a_host_that_shows_a_captcha_is_asked_for_nothing_more(site, corpus, local_ray):
    rows = fetched([site.serve(f"/{n}.flac", CAPTCHA) for n in range(5)], corpus, per_host=1)
    assert all("captcha" in row.detail for row in rows.values())
    assert (len(rows), len(site.requests)) == (5, 1)
