"""Decide where a chain of pages, redirects and playlists may lead."""

import ipaddress
import socket
from collections.abc import Sequence

_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def is_public(address: str) -> bool:
    """False for loopback, private, link-local and other addresses that only we can reach."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else None
        ip = ip.ipv4_mapped or ip.sixtofour or translated or ip
    return ip.is_global and not ip.is_multicast and not ip.is_reserved


def resolve(host: str) -> list[str]:
    """Every address of a host; none if its name is unknown."""
    try:
        return [str(info[4][0]) for info in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]
    except (OSError, UnicodeError):
        return []


class Trail:
    """One chain of requests. It may start on a private network, but never returns to one."""

    def __init__(self) -> None:
        self.met_public = False

    def admit(self, addresses: Sequence[str]) -> bool:
        """Whether a host with these addresses may come next, which it is then taken to do."""
        public = [is_public(address) for address in addresses]
        if self.met_public and not all(public):
            return False
        # A name that only a proxy can resolve is outside too.
        self.met_public = self.met_public or any(public) or not addresses
        return True
