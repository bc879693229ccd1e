import itertools
import json
from datetime import date, timedelta

import pytest

from ray_pipeline.cli.main import main
from ray_pipeline.sources.cdep import visitor
from ray_pipeline.sources.remote import addresses
from tests.sources.cdep.reconstruction import PREFIX, page, serve_calendar, serve_sitting
from tests.sources.remote.loopback import CAPTCHA, Reply, Site, hls_film, player_page

DAYS = {"20240304": [101], "20240305": [102, 103], "20240402": [104]}
MARCH = ("--from", "2024-03-01", "--to", "2024-03-31")
QUICK = ("--set", "interval_s=0", "--set", "download.backoff_s=0")


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture
def archive(site):
    serve_calendar(site, DAYS)
    for sitting in itertools.chain(*DAYS.values()):
        serve_sitting(site, sitting, f"/video/{sitting}.mp4")
    return site


@pytest.fixture
def out(tmp_path):
    return tmp_path / "cdep.jsonl"


def crawl(site, out, *options):
    return main(
        ["crawl", "cdep", "--base-url", site.url, "--out", str(out), *(options or MARCH + QUICK)]
    )


def rows(manifest):
    return [json.loads(line) for line in manifest.read_text(encoding="utf-8").splitlines()]


def test_a_date_range_gives_a_row_for_each_recording(archive, out):
    assert crawl(archive, out) == 0
    assert [(row["sitting"], row["date"]) for row in rows(out)] == [
        (101, "2024-03-04"),
        (102, "2024-03-05"),
        (103, "2024-03-05"),
    ]
    assert rows(out)[0] == {
        "version": 1,
        "source": "cdep",
        "sitting": 101,
        "date": "2024-03-04",
        "title": "Ședința Camerei Deputaților",
        "page_url": f"{archive.url}{PREFIX}.stenograma?ids=101&idl=1",
        "player_url": f"{archive.url}/pls/steno/htp_jwplayer?stream=plen101",
        "media_url": f"{archive.url}/video/101.mp4",
        "reason": None,
        "speeches": [{"speaker": "A. B.", "text": "Bună ziua.", "start": 0.1, "end": 2.5}],
    }
    assert all(request.headers["User-Agent"].startswith("vorba/") for request in archive.requests)


def test_the_saved_pages_of_the_older_layout_are_crawled_item_by_item(site, out, shared):
    saved, old = shared / "data" / "cdep-pages", "/pls/steno/steno"
    site.serve(
        f"{old}.data?cam=2&dat=20130610&idl=1", (saved / "steno.data-20130610.html").read_bytes()
    )
    site.serve(f"{old}.sumar?ids=7277&idl=1", (saved / "steno.sumar-7277.html").read_bytes())
    for item in range(1, 13):
        content = (saved / f"steno.stenograma-7277-{item}.html").read_bytes()
        site.serve(f"{old}.stenograma?ids=7277&idm={item}&idl=1", content)
    site.serve(f"{old}.ram?rmfile=IDS:7277", b"rtsp://127.0.0.1/plen.rm\n")

    assert crawl(site, out, "--from", "2013-06-09", "--to", "2013-06-11", *QUICK) == 0
    [row] = rows(out)
    assert row["title"] == "Ședința Camerei Deputaților din 10 iunie 2013"
    assert len(row["speeches"]) == 116
    assert row["media_url"] is None
    assert row["reason"].startswith("media not found: refused to follow rtsp://")


def test_the_site_is_found_under_its_other_path(site, out):
    serve_calendar(site, {"20240304": [101]}, f"/ords{PREFIX}")
    serve_sitting(site, 101, "/a.mp4", prefix=f"/ords{PREFIX}")
    assert crawl(site, out) == 0
    assert rows(out)[0]["media_url"] == f"{site.url}/a.mp4"


def test_a_second_crawl_asks_for_nothing(archive, out):
    crawl(archive, out)
    before, asked = out.read_bytes(), len(archive.requests)
    assert crawl(archive, out) == 0
    assert (out.read_bytes(), len(archive.requests)) == (before, asked)


def test_only_recent_pages_are_asked_for_again_later(site, out, monkeypatch):
    today = date.today()
    serve_calendar(site, {f"{today:%Y%m%d}": [201]})
    serve_sitting(site, 201, None)
    serve_calendar(site, {"20240304": [101]})
    serve_sitting(site, 101, "/a.mp4")
    recent = ("--from", str(today), "--to", str(today), *QUICK)
    assert (crawl(site, out), crawl(site, out, *recent)) == (0, 0)
    monkeypatch.setattr(visitor, "_UNSETTLED_KEEPS", timedelta(0))
    serve_sitting(site, 201, "/late.mp4")
    assert (crawl(site, out), crawl(site, out, *recent)) == (0, 0)
    assert rows(out)[0]["media_url"] == f"{site.url}/late.mp4"
    assert len(site.asked("stenograma?ids=101")) == 1


def test_a_sitting_without_media_is_listed_with_the_reason(archive, out):
    serve_sitting(archive, 101, None)
    archive.serve("/pls/steno/htp_jwplayer?stream=plen102", page("Înregistrare indisponibilă"))
    for procedure in ("sumar", "stenograma"):
        archive.serve(f"{PREFIX}.{procedure}?ids=103&idl=1", b"Nu exista inregistrare")
    assert crawl(archive, out) == 0
    assert [(row["reason"], len(row["speeches"])) for row in rows(out)] == [
        ("media not found: the sitting's pages link no video", 1),
        ("media not found: no audio or video was found on the page", 1),
        ("the archive has no page for this sitting", 0),
    ]


@pytest.fixture
def clock(monkeypatch):
    """Time that passes only while the crawler sleeps."""
    waits = []
    monkeypatch.setattr(visitor, "sleep", waits.append)
    monkeypatch.setattr(visitor, "monotonic", lambda: sum(waits))
    return waits


def test_requests_are_a_second_apart_by_default(archive, out, clock):
    assert crawl(archive, out, *MARCH) == 0
    assert clock == [0] + [1] * (len(archive.requests) - 1)


def test_no_setting_hurries_a_public_site(archive, out, clock, monkeypatch):
    monkeypatch.setattr(addresses, "is_public", lambda address: True)
    assert crawl(archive, out) == 0
    assert clock == [0] + [1] * (len(archive.requests) - 1)


def test_robots_txt_sets_the_pace_and_closes_paths(archive, out, clock):
    archive.serve("/robots.txt", b"User-agent: *\nCrawl-delay: 5\nDisallow: /*jwplayer*102\n")
    assert crawl(archive, out) == 0
    assert set(clock[1:]) == {5}
    assert "robots.txt forbids" in rows(out)[1]["reason"]
    assert not archive.asked("plen102")


@pytest.mark.parametrize("robots", [Reply(b"User-agent: vorba\nDisallow: /\n"), Reply(status=503)])
def test_a_closed_site_is_left_alone(archive, out, robots):
    archive.serve("/robots.txt", robots)
    assert crawl(archive, out) == 1
    assert {request.path for request in archive.requests} == {"/robots.txt"}


def test_passing_errors_are_waited_out(archive, out):
    faults = [Reply(status=429), Reply(status=502), Reply(b"<html>" * 99, cut_after=9)]
    archive.fail_first(f"{PREFIX}.stenograma?ids=102&idl=1", *faults)
    assert crawl(archive, out) == 0
    assert [len(row["speeches"]) for row in rows(out)] == [1, 1, 1]


def test_a_page_that_keeps_failing_is_listed_and_tried_by_the_next_crawl(archive, out):
    archive.fail_first(f"{PREFIX}.stenograma?ids=102&idl=1", *[Reply(status=500)] * 4)
    assert crawl(archive, out) == 1
    assert "HTTP 500" in rows(out)[1]["reason"]
    assert crawl(archive, out) == 0
    assert all(row["media_url"] for row in rows(out))


@pytest.mark.parametrize(
    "path", [f"{PREFIX}.sumar?ids=102&idl=1", "/pls/steno/htp_jwplayer?stream=plen102"]
)
def test_a_captcha_stops_the_crawl_which_later_resumes(archive, out, capsys, path):
    archive.fail_first(path, Reply(CAPTCHA))
    assert crawl(archive, out) == 1
    assert "captcha" in capsys.readouterr().err
    assert archive.requests[-1].path == path
    assert not out.exists()
    assert len(rows(out.with_name("cdep.incomplete.jsonl"))) == 1

    assert crawl(archive, out) == 0
    assert len(rows(out)) == 3
    assert len(archive.asked("ids=101")) == 2  # its summary and its stenogram, once each
    assert not out.with_name("cdep.incomplete.jsonl").exists()


def test_a_public_page_puts_no_private_or_local_media_in_the_manifest(site, out, monkeypatch):
    monkeypatch.setattr(addresses, "is_public", lambda address: address == "127.0.0.2")
    monkeypatch.setattr(visitor, "sleep", lambda seconds: None)
    with Site("127.0.0.2") as public:
        serve_calendar(public, {"20240304": [101, 102]})
        serve_sitting(public, 101, site.serve("/own.mp4", b"own"))
        serve_sitting(public, 102, out.with_name("own.mp4").as_uri())
        assert crawl(public, out) == 0
    assert [row["media_url"] for row in rows(out)] == [None, None]
    assert not site.requests


def test_check_decodes_one_sitting_and_writes_nothing(archive, out, program, tmp_path, capsys):
    archive.serve_folder(hls_film(program("ffmpeg"), tmp_path / "hls"))
    assert crawl(archive, out, *MARCH, *QUICK, "--check") == 1
    assert "could not be downloaded: HTTP 404" in capsys.readouterr().err

    archive.serve("/pls/steno/htp_jwplayer?stream=plen101", player_page("/hls/index.m3u8"))
    assert crawl(archive, out, *MARCH, *QUICK, "--check") == 0
    assert "Sitting 101 works: 1 speeches, 6 s of audio decoded" in capsys.readouterr().out
    assert not archive.asked("ids=102")
    assert not list(tmp_path.glob("cdep*"))


@pytest.mark.parametrize(
    ("first", "last", "status", "cause"),
    [
        ("2024-03-31", "2024-03-01", 2, "is after"),
        ("2999-01-01", "2999-01-02", 2, "in the future"),
        ("2024-08-01", "2024-08-31", 1, "lists no sitting"),
        ("2020-01-01", "2020-12-31", 1, "check --base-url"),
    ],
)
def test_a_range_without_sittings_is_explained(archive, out, capsys, first, last, status, cause):
    assert crawl(archive, out, "--from", first, "--to", last, *QUICK) == status
    assert cause in capsys.readouterr().err
    assert not out.exists()
