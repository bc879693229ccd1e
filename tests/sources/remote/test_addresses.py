"""Where pages may lead. 127.0.0.2 plays the public host; only these tests' servers are reached."""

import pytest

from ray_pipeline.sources.remote import addresses
from ray_pipeline.sources.remote.addresses import Trail, is_public
from ray_pipeline.sources.remote.transfer import fetch
from ray_pipeline.sources.remote.web import FetchError, Web
from tests.sources.remote.loopback import QUICK, Site, player_page, redirect


@pytest.fixture
def private():
    with Site() as site:
        yield site


@pytest.fixture
def public(monkeypatch):
    monkeypatch.setattr(addresses, "is_public", lambda address: address == "127.0.0.2")
    with Site("127.0.0.2") as site:
        yield site


def playlist(segment, key=""):
    return (
        f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n{key}#EXTINF:2,\n{segment}\n#EXT-X-ENDLIST\n".encode()
    )


WAYS_TO_LEAD = {
    "redirect": redirect,
    "player": player_page,
    "video tag": lambda url: f'<html><video src="{url}"></video></html>'.encode(),
    "refresh": lambda url: (
        f'<html><meta http-equiv="refresh" content="0;URL={url}"></html>'.encode()
    ),
    "variant": lambda url: f"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\n{url}\n".encode(),
    "segment": playlist,
    "key": lambda url: playlist("/segment.ts", f'#EXT-X-KEY:METHOD=AES-128,URI="{url}"\n'),
}


PRIVATE_V4 = "127.0.0.1 10.1.2.3 172.16.0.9 192.168.1.1 169.254.0.7 100.64.0.1 0.0.0.0 224.0.0.1"
PRIVATE_V6 = "::1 :: fd00::1 fe80::1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1::"


@pytest.mark.parametrize("address", f"{PRIVATE_V4} {PRIVATE_V6}".split())
def test_addresses_that_only_we_can_reach_are_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", ["93.184.216.34", "2a00:1450::1", "64:ff9b::93.184.216.34"])
def test_the_internet_is_public(address):
    assert is_public(address)


def test_a_trail_may_leave_a_private_network_but_not_come_back():
    trail = Trail()
    assert trail.admit(["10.0.0.1"])
    assert trail.admit(["93.184.216.34"])
    assert not trail.admit(["10.0.0.1"])
    assert not trail.admit(["93.184.216.34", "10.0.0.1"])


@pytest.mark.parametrize("way", WAYS_TO_LEAD)
def test_a_public_host_cannot_lead_to_a_private_one(public, private, tmp_path, way):
    public.serve("/segment.ts", bytes(1600))
    url = public.serve("/start", WAYS_TO_LEAD[way](private.serve("/own.mp4", bytes(16))))
    with Web(QUICK) as web, pytest.raises(FetchError, match="private address"):
        fetch(url, web, tmp_path)
    assert not private.requests


@pytest.mark.parametrize("way", WAYS_TO_LEAD)
def test_no_page_leads_to_a_local_file(private, tmp_path, way):
    own = tmp_path / "own.mp4"
    own.write_bytes(b"not for the web!")
    private.serve("/segment.ts", bytes(1600))
    url = private.serve("/start", WAYS_TO_LEAD[way](own.as_uri()))
    with Web(QUICK) as web, pytest.raises(FetchError):
        fetch(url, web, tmp_path / "scratch")
    assert not any(own.read_bytes() in file.read_bytes() for file in tmp_path.glob("scratch/*"))


def test_a_private_host_may_lead_to_a_public_one(public, private, tmp_path):
    url = private.serve("/start", redirect(public.serve("/a.wav", b"RIFF")))
    with Web(QUICK) as web:
        assert fetch(url, web, tmp_path).read_bytes() == b"RIFF"


def test_media_found_on_a_public_page_must_still_be_public_later(public, private, tmp_path):
    url = private.serve("/own.mp4", bytes(16))
    with Web(QUICK, found_on=public.url) as web, pytest.raises(FetchError, match="private address"):
        fetch(url, web, tmp_path)
    assert not private.requests


def test_a_name_that_changes_its_address_is_caught(public, private, tmp_path, monkeypatch):
    monkeypatch.setattr(addresses, "resolve", lambda host: ["127.0.0.2"])
    url = public.serve("/start", redirect(private.serve("/own.mp4", bytes(16))))
    with Web(QUICK) as web, pytest.raises(FetchError, match="private address"):
        fetch(url, web, tmp_path)
    assert not private.requests
