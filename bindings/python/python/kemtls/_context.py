"""The context: `ssl.SSLContext`'s settings, each of which takes effect or raises."""

import dataclasses
import os
import re
import socket
import ssl
import threading
from collections.abc import Callable, Iterable
from typing import Any, NoReturn, Self, TypeAlias, cast

from . import _native
from ._settings import Settings
from ._streams import SSLObject, SSLSocket, refuse_session

Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Paths: TypeAlias = Path | Iterable[Path]
Names: TypeAlias = str | Iterable[str]
Secret: TypeAlias = str | bytes | bytearray
Password: TypeAlias = Secret | Callable[[], Secret]

# These forbid what TLS 1.3 lacks, or ask for what kemtls always does.
_OPTIONS_THAT_HOLD = (
    ssl.OP_ALL
    | ssl.OP_NO_SSLv3
    | ssl.OP_NO_TLSv1
    | ssl.OP_NO_TLSv1_1
    | ssl.OP_NO_TLSv1_2
    | ssl.OP_NO_COMPRESSION
    | ssl.OP_NO_RENEGOTIATION
    | ssl.OP_ENABLE_MIDDLEBOX_COMPAT
)


def client_context(
    *,
    ca: Paths | None = None,
    cert: Path | None = None,
    key: Path | None = None,
    passphrase: Password | None = None,
    crl: Paths | None = None,
    cache: Path | bool | None = None,
    server_key: Path | None = None,
    require: Names = (),
    alpn: Names = (),
    groups: Names = (),
    allow_downgrade: bool = False,
    max_message_size: int | None = None,
    max_certificate_size: int | None = None,
    max_chain: int | None = None,
) -> "SSLContext":
    """A context for clients. Make it once, since it holds the cache and the sessions.

    ca: the roots to trust; without it and without server_key, the system's.
    cert, key, passphrase: our certificate chain, for a server that asks for one.
    crl: revocation lists, which must then cover each certificate of the server's chain.
    cache: a folder for validated chains, or True for memory. Later connections then use PDK.
    server_key: a public key or a certificate, whose key is trusted under any name.
    require: any of "pq-kex", "pq-auth" and "kemtls".
    alpn: the application protocols.
    groups: the key exchange groups, preferred first.
    allow_downgrade: accept a classical answer from a server that is known to be post-quantum.
    max_message_size, max_certificate_size, max_chain: limits on what the peer sends.
    """
    if cert is None and (key is not None or passphrase is not None):
        raise TypeError("key and passphrase need cert")
    return SSLContext(
        Settings(
            roots=_roots(ca),
            identities=() if cert is None else (_identity(cert, key, passphrase, max_chain),),
            crls=_crls(crl),
            cache=None if cache is None or isinstance(cache, bool) else _absolute(cache),
            cache_in_memory=cache is True,
            pin=None if server_key is None else _native.Pin(os.fsdecode(server_key)),
            require=_names(require),
            alpn=_names(alpn),
            groups=_names(groups),
            allow_downgrade=allow_downgrade,
            max_message_size=max_message_size,
            max_certificate_size=max_certificate_size,
            max_chain=max_chain,
        )
    )


def server_context(
    *,
    cert: Path,
    key: Path | None = None,
    passphrase: Password | None = None,
    client_ca: Paths | None = None,
    crl: Paths | None = None,
    require: Names = (),
    alpn: Names = (),
    groups: Names = (),
    max_message_size: int | None = None,
    max_certificate_size: int | None = None,
    max_chain: int | None = None,
) -> "SSLContext":
    """A context for servers. `load_cert_chain` adds further certificates.

    cert, key, passphrase: our certificate chain and its key, which may be in one file.
    client_ca: the roots under which every client must have a certificate.
    crl: revocation lists, which must then cover each certificate of a client's chain.
    require: any of "pq-kex", "pq-auth" and "kemtls".
    alpn: the application protocols, preferred first.
    groups: the key exchange groups, preferred first.
    max_message_size, max_certificate_size, max_chain: limits on what the peer sends.
    """
    roots = _roots(client_ca)
    return SSLContext(
        Settings(
            is_server=True,
            identities=(_identity(cert, key, passphrase, max_chain),),
            roots=roots,
            verify_mode=ssl.CERT_REQUIRED if roots else ssl.CERT_NONE,
            crls=_crls(crl),
            require=_names(require),
            alpn=_names(alpn),
            groups=_names(groups),
            max_message_size=max_message_size,
            max_certificate_size=max_certificate_size,
            max_chain=max_chain,
        )
    )


def _fixed(name: str, value: object, reason: str) -> Any:
    """A setting that can be given only the value that it has."""

    def check(_context: "SSLContext", wanted: object) -> None:
        if wanted != value:
            raise ValueError(f"{name} must be {value!r}: {reason}")

    return property(lambda _context: value, check, doc=f"{value!r}, because {reason}.")


class SSLContext(ssl.SSLContext):
    """What `client_context` and `server_context` return. A change holds for later connections."""

    sslsocket_class = SSLSocket
    sslobject_class = SSLObject

    def __new__(cls, settings: Settings) -> Self:
        if not isinstance(settings, Settings):
            raise TypeError("call kemtls.client_context() or kemtls.server_context()")
        protocol = ssl.PROTOCOL_TLS_SERVER if settings.is_server else ssl.PROTOCOL_TLS_CLIENT
        return super().__new__(cls, protocol)

    def __init__(self, settings: Settings) -> None:
        # Code that reaches the OpenSSL context beneath must fail, and not connect without kemtls.
        openssl = vars(ssl.SSLContext)
        openssl["minimum_version"].fset(self, ssl.TLSVersion.TLSv1_3)
        openssl["maximum_version"].fset(self, ssl.TLSVersion.TLSv1_2)
        self._lock = threading.RLock()
        self._settings = settings
        self._config = settings.build(None)
        self._minimum_version = ssl.TLSVersion.TLSv1_3
        self._maximum_version = ssl.TLSVersion.MAXIMUM_SUPPORTED
        self._verify_flags = ssl.VERIFY_X509_TRUSTED_FIRST

    def wrap_socket(
        self,
        sock: socket.socket,
        server_side: bool = False,
        do_handshake_on_connect: bool = True,
        suppress_ragged_eofs: bool = False,
        server_hostname: str | bytes | None = None,
        session: ssl.SSLSession | None = None,
    ) -> SSLSocket:
        """As in `ssl`, but by default a connection that is cut raises `ssl.SSLEOFError`."""
        self._config_for(server_side, server_hostname, session)
        wrapped = super().wrap_socket(
            sock, server_side, do_handshake_on_connect, suppress_ragged_eofs, server_hostname
        )
        return cast("SSLSocket", wrapped)

    def wrap_bio(
        self,
        incoming: ssl.MemoryBIO,
        outgoing: ssl.MemoryBIO,
        server_side: bool = False,
        server_hostname: str | bytes | None = None,
        session: ssl.SSLSession | None = None,
    ) -> SSLObject:
        """As in `ssl`, but a client must give `server_hostname`."""
        if not (isinstance(incoming, ssl.MemoryBIO) and isinstance(outgoing, ssl.MemoryBIO)):
            raise TypeError("incoming and outgoing must be ssl.MemoryBIO objects")
        made = super().wrap_bio(incoming, outgoing, server_side, server_hostname, session)
        wrapped = cast("SSLObject", made)
        wrapped._context = self
        return wrapped

    def load_cert_chain(
        self, certfile: Path, keyfile: Path | None = None, password: Password | None = None
    ) -> None:
        """Adds a chain, in place of any earlier one whose key has the same algorithm."""
        new = _identity(certfile, keyfile, password, self._settings.max_chain)
        with self._lock:
            identities = {identity.algorithm: identity for identity in self._settings.identities}
            self._change(identities=tuple((identities | {new.algorithm: new}).values()))

    def load_verify_locations(
        self,
        cafile: Path | None = None,
        capath: Path | None = None,
        cadata: Any = None,
    ) -> None:
        """Adds roots. A client that was given none then stops trusting the system's."""
        if cafile is None and capath is None and cadata is None:
            raise TypeError("cafile, capath and cadata cannot be all omitted")
        roots = list(_roots(cafile))
        if capath is not None:
            roots += _roots(_hashed_files(os.fsdecode(capath)))
        if cadata is not None:
            data = cadata.encode() if isinstance(cadata, str) else bytes(memoryview(cadata))
            roots.append(_native.Roots.from_bytes(data))
        self._add_roots(roots)

    def load_default_certs(self, purpose: ssl.Purpose = ssl.Purpose.SERVER_AUTH) -> None:  # noqa: ARG002
        """Adds the system's roots, which are the same for every purpose."""
        self.set_default_verify_paths()

    def set_default_verify_paths(self) -> None:
        """Adds the system's roots."""
        self._add_roots([_native.Roots.system()])

    def load_crls(self, crl: Paths) -> None:
        """Replaces the revocation lists. Call it before those in force go stale."""
        self._change(crls=_native.Crls(_paths(crl)))

    def set_alpn_protocols(self, alpn_protocols: Iterable[str]) -> None:
        self._change(alpn=_names(alpn_protocols))

    def set_ciphers(self, cipherlist: str, /) -> None:
        """Takes IANA's names of TLS 1.3 suites, between colons, and none of OpenSSL's keywords."""
        self._change(cipher_suites=tuple(cipherlist.split(":")))

    def set_ecdh_curve(self, name: str, /) -> None:
        """Allows only this key exchange group."""
        self._change(groups=(name,))

    @property
    def verify_mode(self) -> ssl.VerifyMode:
        return self._settings.verify_mode

    @verify_mode.setter
    def verify_mode(self, value: int) -> None:
        mode = ssl.VerifyMode(value)
        if mode == ssl.CERT_NONE and self.verify_mode != ssl.CERT_NONE:
            raise ValueError("kemtls cannot turn verification off")
        if mode != ssl.CERT_REQUIRED and not self._settings.is_server:
            raise ValueError("a kemtls client always requires the server's certificate")
        self._change(verify_mode=mode)

    @property
    def check_hostname(self) -> bool:
        return not self._settings.is_server

    @check_hostname.setter
    def check_hostname(self, value: bool) -> None:
        if bool(value) != self.check_hostname:
            raise ValueError("a kemtls client always checks the server's name, and a server none")

    @property
    def verify_flags(self) -> ssl.VerifyFlags:
        if self._settings.crls is None:
            return self._verify_flags
        return self._verify_flags | ssl.VERIFY_CRL_CHECK_CHAIN

    @verify_flags.setter
    def verify_flags(self, value: int) -> None:
        if bool(value & ssl.VERIFY_CRL_CHECK_CHAIN) != (self._settings.crls is not None):
            raise ValueError(
                "kemtls checks CRLs if, and only if, it has them from crl or load_crls"
            )
        others = int(value) & ~int(ssl.VERIFY_CRL_CHECK_CHAIN)
        if unknown := others & ~int(ssl.VERIFY_X509_TRUSTED_FIRST | ssl.VERIFY_X509_PARTIAL_CHAIN):
            raise ValueError(f"kemtls has its own rules for chains: {ssl.VerifyFlags(unknown)!r}")
        self._verify_flags = ssl.VerifyFlags(others)

    @property
    def options(self) -> ssl.Options:
        return _OPTIONS_THAT_HOLD if self.num_tickets else _OPTIONS_THAT_HOLD | ssl.OP_NO_TICKET

    @options.setter
    def options(self, value: int) -> None:
        if changed := (int(value) ^ int(_OPTIONS_THAT_HOLD)) & ~int(ssl.OP_NO_TICKET):
            raise ValueError(f"kemtls cannot change {ssl.Options(changed)!r}")
        if value != self.options:
            self._change(resumption=not value & ssl.OP_NO_TICKET)

    @property
    def num_tickets(self) -> int:
        """1 if sessions are resumed, and else 0."""
        return int(self._settings.resumes)

    @num_tickets.setter
    def num_tickets(self, value: int) -> None:
        if value not in (0, 1):
            raise ValueError("num_tickets must be 0 or 1")
        self._change(resumption=bool(value))

    @property
    def minimum_version(self) -> ssl.TLSVersion:
        """Any minimum is met, since kemtls speaks only TLS 1.3."""
        return self._minimum_version

    @minimum_version.setter
    def minimum_version(self, value: int) -> None:
        self._minimum_version = ssl.TLSVersion(value)

    @property
    def maximum_version(self) -> ssl.TLSVersion:
        return self._maximum_version

    @maximum_version.setter
    def maximum_version(self, value: int) -> None:
        if value not in (ssl.TLSVersion.TLSv1_3, ssl.TLSVersion.MAXIMUM_SUPPORTED):
            raise ValueError("kemtls speaks only TLS 1.3")
        self._maximum_version = ssl.TLSVersion(value)

    @property  # type: ignore[override]
    def keylog_filename(self) -> str | None:
        """The file to which traffic secrets are added. Whoever reads it can decrypt."""
        return self._settings.key_log

    @keylog_filename.setter
    def keylog_filename(self, value: Path | None) -> None:
        self._change(key_log=None if value is None else _absolute(value))

    hostname_checks_common_name = _fixed(
        "hostname_checks_common_name", False, "only alternative names count"
    )
    post_handshake_auth = _fixed(
        "post_handshake_auth", False, "clients authenticate in the handshake"
    )
    sni_callback = _fixed("sni_callback", None, "kemtls chooses among the certificates itself")

    def _change(self, **changes: Any) -> None:
        """Keeps the cache and the sessions if nothing differs: urllib3 repeats its settings."""
        with self._lock:
            settings = dataclasses.replace(self._settings, **changes)
            if settings != self._settings:
                self._config, self._settings = settings.build(self._config), settings

    def _add_roots(self, roots: list[_native.Roots]) -> None:
        with self._lock:
            old = self._settings.roots
            if self._settings.pin is not None and not old:
                raise ValueError("this context trusts only server_key; give it ca to trust roots")
            self._change(roots=(*old, *(new for new in roots if new not in old)))

    def _config_for(
        self, server_side: bool, server_hostname: object, session: ssl.SSLSession | None
    ) -> _native.Config:
        refuse_session(session)
        if bool(server_side) != self._settings.is_server:
            role = "server" if self._settings.is_server else "client"
            raise ValueError(f"server_side is {server_side}, but this is a {role}'s context")
        if not server_side and not server_hostname:
            raise ValueError("check_hostname requires server_hostname")
        config = self._config
        if config is None:
            raise ValueError("verify_mode asks for clients' certificates, but no roots are loaded")
        return config

    # The standard library's sockets and objects call these two for their `_sslobj`.

    def _wrap_socket(
        self, sock: socket.socket, server_side: bool, server_hostname: str | None, **other: Any
    ) -> _native.Channel:
        config = self._config_for(server_side, server_hostname, other.get("session"))
        return _native.Channel.over_socket(config, server_hostname, sock)

    def _wrap_bio(
        self,
        incoming: ssl.MemoryBIO,
        outgoing: ssl.MemoryBIO,
        server_side: bool,
        server_hostname: str | None,
        **other: Any,
    ) -> _native.Channel:
        config = self._config_for(server_side, server_hostname, other.get("session"))
        return _native.Channel.over_memory(config, server_hostname, incoming, outgoing)


def _refuse_the_other_members() -> None:
    """Any other member, also one that a later Python adds, would act on OpenSSL's context."""

    def refusal(name: str) -> property:
        def refuse(*_arguments: object, **_options: object) -> NoReturn:
            raise NotImplementedError(f"a kemtls context has no {name}")

        def missing(_context: SSLContext) -> NoReturn:
            raise AttributeError(f"a kemtls context has no {name}")

        is_method = callable(getattr(ssl.SSLContext, name))
        return property((lambda _context: refuse) if is_method else missing, refuse)

    for name in {*dir(ssl.SSLContext)} - {*vars(SSLContext), "protocol"}:
        if not name.startswith("_") or name == "_msg_callback":
            setattr(SSLContext, name, refusal(name))


_refuse_the_other_members()


def _absolute(path: Path) -> str:
    return os.path.abspath(os.fsdecode(path))


def _paths(paths: Paths) -> list[str]:
    if isinstance(paths, str | bytes | os.PathLike):
        return [os.fsdecode(paths)]
    # An empty list, as from a pattern that matched nothing, must not pass for "no checks".
    if files := [os.fsdecode(path) for path in paths]:
        return files
    raise ValueError("the list of files is empty")


def _names(names: Names) -> tuple[str, ...]:
    return tuple(name.strip() for name in names.split(",")) if isinstance(names, str) else (*names,)


def _roots(paths: Paths | None) -> tuple[_native.Roots, ...]:
    return () if paths is None else tuple(_native.Roots(path) for path in _paths(paths))


def _crls(paths: Paths | None) -> _native.Crls | None:
    return None if paths is None else _native.Crls(_paths(paths))


def _hashed_files(folder: str) -> list[str]:
    """The files that OpenSSL would read in a `capath`."""
    names = sorted(name for name in os.listdir(folder) if re.fullmatch(r"[0-9a-f]{8}\.\d+", name))
    if not names:
        raise ValueError(f"{folder} has no certificates under hashed names, such as 1a2b3c4d.0")
    return [os.path.join(folder, name) for name in names]


def _identity(
    cert: Path, key: Path | None, password: Password | None, max_chain: int | None
) -> _native.Identity:
    def ask() -> bytes:
        secret = password() if callable(password) else password
        return secret.encode() if isinstance(secret, str) else bytes(memoryview(secret or b""))

    files = os.fsdecode(cert), os.fsdecode(cert if key is None else key)
    return _native.Identity(*files, None if password is None else ask, max_chain)
