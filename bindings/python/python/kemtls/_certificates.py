"""A peer's certificate in the form of `ssl.SSLSocket.getpeercert`."""

import ipaddress
import time

from . import _native

_ATTRIBUTES = {
    "0.9.2342.19200300.100.1.1": "userId",
    "0.9.2342.19200300.100.1.25": "domainComponent",
    "1.2.840.113549.1.9.1": "emailAddress",
    "2.5.4.3": "commonName",
    "2.5.4.5": "serialNumber",
    "2.5.4.6": "countryName",
    "2.5.4.7": "localityName",
    "2.5.4.8": "stateOrProvinceName",
    "2.5.4.10": "organizationName",
    "2.5.4.11": "organizationalUnitName",
}


def describe(peer: _native.Peer) -> dict[str, object]:
    fields: dict[str, object] = {}
    if leaf := peer.leaf():
        fields = {
            "subject": _name(leaf["subject"]),
            "issuer": _name(leaf["issuer"]),
            "version": 3,
            "serialNumber": leaf["serial"].upper(),
            "notBefore": _date(leaf["not_before"]),
            "notAfter": _date(leaf["not_after"]),
        }
    if names := peer.names():
        fields["subjectAltName"] = tuple((_kind(name), name) for name in names)
    return fields


def _name(parts: list[list[tuple[str, str]]]) -> tuple[tuple[tuple[str, str], ...], ...]:
    return tuple(tuple((_ATTRIBUTES.get(oid, oid), text) for oid, text in part) for part in parts)


def _date(seconds: int) -> str:
    # Unlike strftime, asctime does not depend on the locale.
    return time.asctime(time.gmtime(seconds))[len("Mon ") :] + " GMT"


def _kind(name: str) -> str:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return "URI" if ":" in name else "DNS"
    return "IP Address"
