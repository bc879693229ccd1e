import io
import random
import ssl
import subprocess

import av
import pytest

from ray_pipeline.audio.probe import probe
from ray_pipeline.records import Reason
from ray_pipeline.sources.remote import web as web_module
from ray_pipeline.sources.remote.soundtrack import soundtrack
from ray_pipeline.sources.remote.transfer import fetch
from ray_pipeline.sources.remote.web import CaptchaError, FetchError, TransientError, Web
from tests.sources.remote.loopback import (
    CAPTCHA,
    QUICK,
    Reply,
    Site,
    film,
    hls_film,
    player_page,
    redirect,
)

CONTENT = b"RIFF" + random.Random(1).randbytes(200_000)


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture
def get(tmp_path):
    def get(url, **settings):
        with Web(QUICK.model_copy(update=settings)) as web:
            return fetch(url, web, tmp_path / "scratch")

    return get


@pytest.fixture(scope="module")
def hls(program, tmp_path_factory):
    return hls_film(program("ffmpeg"), tmp_path_factory.mktemp("media") / "hls")


def joined(hls):
    return b"".join(segment.read_bytes() for segment in sorted(hls.glob("*.ts")))


def assert_only_sound(file, seconds=6):
    with av.open(str(file)) as container:
        assert [stream.type for stream in container.streams] == ["audio"]
    assert probe(io.BytesIO(file.read_bytes())).duration == pytest.approx(seconds, abs=0.3)


def test_a_file_takes_one_request_that_names_the_client(site, get):
    assert get(site.serve("/a.wav", CONTENT)).read_bytes() == CONTENT
    [request] = site.requests
    assert request.headers["User-Agent"].startswith("vorba/")


def test_a_broken_transfer_goes_on_from_where_it_stopped(site, get):
    url = site.serve("/a.wav", Reply(CONTENT, cut_after=30_000))
    assert get(url, retries=1).read_bytes() == CONTENT  # progress does not use up the retries
    ranges = [request.headers.get("Range") for request in site.requests]
    assert ranges == [None, *(f"bytes={n}-" for n in range(30_000, 200_000, 30_000))]


def test_a_later_run_resumes_too(site, get):
    url = site.serve("/a.wav", Reply(CONTENT, cut_after=50_000), CONTENT)
    with pytest.raises(TransientError):
        get(url, retries=0)
    assert get(url).read_bytes() == CONTENT
    assert site.requests[-1].headers["Range"] == "bytes=50000-"


@pytest.mark.parametrize(
    "second", [Reply(CONTENT[::-1]), Reply(CONTENT, ranges=False), Reply(CONTENT[:1000])]
)
def test_a_changed_file_or_a_server_without_ranges_starts_again(site, get, second):
    url = site.serve("/a.wav", Reply(CONTENT, cut_after=50_000), second)
    assert get(url).read_bytes() == second.body


def test_a_busy_server_gets_longer_waits_and_its_own_when_it_names_one(site, get, monkeypatch):
    waits = []
    monkeypatch.setattr(web_module, "sleep", waits.append)
    busy = [Reply(status=503), Reply(status=500), Reply(status=429, headers={"Retry-After": "90"})]
    assert get(site.serve("/a.wav", *busy, CONTENT), backoff_s=2).read_bytes() == CONTENT
    assert waits == [2, 4, 90]


@pytest.mark.parametrize(
    ("reply", "settings", "cause", "requests"),
    [
        (Reply(status=404), {}, "HTTP 404", 1),
        (Reply(status=503), {"retries": 2}, "HTTP 503", 3),
        (Reply(status=429, headers={"Retry-After": "86400"}), {}, "come back in 86400 s", 1),
        (Reply(CONTENT, delay_s=3), {"timeout_s": 0.3, "retries": 0}, "did not answer in time", 1),
        (Reply(CONTENT), {"max_gb": 1e-4}, "download.max_gb", 1),
        (Reply(CONTENT, declares_length=False), {"max_gb": 1e-4}, "download.max_gb", 1),
        (Reply(CONTENT), {"max_hours": 1e-9}, "download.max_hours", 1),
        (redirect("/a.wav"), {}, "redirects", 11),
        (Reply(b"<html><body>Moved to our new site</body></html>"), {}, "no audio or video", 1),
    ],
)
def test_a_failure_names_its_cause(site, get, reply, settings, cause, requests):
    with pytest.raises(FetchError, match=cause):
        get(site.serve("/a.wav", reply), **settings)
    assert len(site.requests) <= requests


@pytest.mark.parametrize("status", [200, 403, 503])
def test_a_captcha_is_never_tried_again(site, get, status):
    with pytest.raises(CaptchaError):
        get(site.serve("/a.wav", Reply(CAPTCHA, status)))
    assert len(site.requests) == 1


@pytest.mark.parametrize("old", [False, True])
def test_certificates_are_verified_with_any_ciphers(get, program, tmp_path, monkeypatch, old):
    certificate, key = tmp_path / "site.pem", tmp_path / "site.key"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [program("openssl"), *request.split(), "-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    if old:
        tls.maximum_version = ssl.TLSVersion.TLSv1_2
        tls.set_ciphers("AES128-SHA")
    with Site(tls=tls) as site:
        url = site.serve("/a.wav", CONTENT)
        with pytest.raises(FetchError, match=r"TLS failed.*certificate"):
            get(url, old_ciphers=old)
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
        assert get(url, old_ciphers=old).read_bytes() == CONTENT


def test_a_player_page_leads_to_its_stream_and_nothing_is_asked_for_twice(site, get, hls):
    site.serve_folder(hls)
    site.serve("/master.m3u8", b"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=90000\nhls/index.m3u8\n")
    download = get(site.serve("/player", player_page("/master.m3u8")))
    assert download.read_bytes() == joined(hls)
    paths = [request.path for request in site.requests]
    assert len(paths) == len(set(paths))
    assert_only_sound(soundtrack(download))


def test_faulty_segments_are_retried_and_the_others_are_kept(site, get, hls):
    site.serve_folder(hls)
    broken = Reply((hls / "index2.ts").read_bytes(), cut_after=5000)
    site.fail_first("/hls/index1.ts", Reply(status=503))
    site.fail_first("/hls/index2.ts", broken)
    assert get(f"{site.url}/hls/index.m3u8").read_bytes() == joined(hls)
    assert len(site.asked("index0.ts")) == 1


def test_a_missing_segment_fails_the_stream_instead_of_shifting_it(site, get, hls):
    site.serve_folder(hls)
    site.serve("/hls/index1.ts", Reply(status=404))
    with pytest.raises(FetchError, match=r"404|fragment"):
        get(f"{site.url}/hls/index.m3u8")


def test_a_stream_over_the_size_limit_stops_early(site, get, hls):
    site.serve_folder(hls)
    with pytest.raises(FetchError) as failure:
        get(f"{site.url}/hls/index.m3u8", max_gb=1e-6)
    assert failure.value.reason == Reason.OVER_LIMIT
    assert not site.asked("index2.ts")


def test_a_live_stream_is_refused(site, get, hls):
    playlist = (hls / "index.m3u8").read_bytes().replace(b"#EXT-X-ENDLIST", b"")
    with pytest.raises(FetchError, match="live"):
        get(site.serve("/hls/index.m3u8", playlist))


def test_encrypted_hls_and_dash_give_their_sound(site, program, tmp_path):
    ffmpeg = program("ffmpeg")
    (tmp_path / "key").write_bytes(b"0123456789abcdef")
    site.serve("/key", b"0123456789abcdef")
    (tmp_path / "key.info").write_text(f"/key\n{tmp_path / 'key'}\n")
    site.serve_folder(
        hls_film(ffmpeg, tmp_path / "aes", "-hls_key_info_file", tmp_path / "key.info")
    )
    site.serve_folder(film(ffmpeg, tmp_path / "dash" / "a.mpd", "-seg_duration", "2").parent)
    for number, path in enumerate(("/aes/index.m3u8", "/dash/a.mpd")):
        with Web(QUICK) as web:
            assert_only_sound(soundtrack(fetch(site.url + path, web, tmp_path / str(number))))
    assert not site.asked("stream0"), "the picture is a stream of its own, and is not fetched"


def test_a_video_loses_its_picture_and_equal_videos_give_equal_bytes(site, get, program, tmp_path):
    video = film(program("ffmpeg"), tmp_path / "a.mp4")
    site.serve("/a.mp4", video.read_bytes())
    sound = soundtrack(get(site.serve("/page", b'<html><video src="a.mp4"></video></html>')))
    assert_only_sound(sound)
    assert sound.read_bytes() == soundtrack(video).read_bytes()


def test_a_stream_whose_clock_restarts_keeps_all_its_sound(hls, tmp_path):
    (tmp_path / "twice").write_bytes(joined(hls) * 2)
    assert_only_sound(soundtrack(tmp_path / "twice"), seconds=12.1)


def test_a_page_with_several_recordings_is_not_guessed_at(site, get):
    page = b'<html><audio src="a.mp3"></audio><audio src="b.mp3"></audio></html>'
    with pytest.raises(FetchError, match="several recordings"):
        get(site.serve("/page", page))
