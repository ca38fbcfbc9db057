"""What a context was told.

An `ssl.SSLContext` can be changed, and a kemtls configuration cannot, so each change builds a new
one from these. They hold what the files contained, since the files may be gone by then.
"""

import ssl
from dataclasses import dataclass

from . import _native


@dataclass(frozen=True, kw_only=True)
class Settings:
    is_server: bool = False
    verify_mode: ssl.VerifyMode = ssl.CERT_REQUIRED
    roots: tuple[_native.Roots, ...] = ()
    identities: tuple[_native.Identity, ...] = ()
    crls: _native.Crls | None = None
    pin: _native.Pin | None = None
    cache: str | None = None
    cache_in_memory: bool = False
    allow_downgrade: bool = False
    require: tuple[str, ...] = ()
    alpn: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    cipher_suites: tuple[str, ...] = ()
    resumption: bool | None = None
    key_log: str | None = None
    max_message_size: int | None = None
    max_certificate_size: int | None = None
    max_chain: int | None = None

    @property
    def checks_clients(self) -> bool:
        return self.is_server and self.verify_mode != ssl.CERT_NONE

    @property
    def roots_in_use(self) -> tuple[_native.Roots, ...]:
        return () if self.verify_mode == ssl.CERT_NONE else self.roots

    @property
    def client_cert_optional(self) -> bool:
        return self.verify_mode == ssl.CERT_OPTIONAL

    @property
    def resumes(self) -> bool:
        # A ticket has no room for the client's certificate, which getpeercert() must give.
        return not self.checks_clients if self.resumption is None else self.resumption

    def build(self, earlier: _native.Config | None) -> _native.Config | None:
        """The configuration; None for a server that has verify_mode, but no roots so far."""
        if self.checks_clients and not self.roots:
            return None
        return _native.Config(self, earlier)
