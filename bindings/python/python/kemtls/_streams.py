"""The socket and the memory-buffer object that a context returns.

They are the standard library's classes, with a native channel where OpenSSL's connection would be.
"""

import contextlib
import os
import socket
import ssl
import sys
from typing import Any, NoReturn, TypedDict, cast

from . import _certificates, _native

os.register_at_fork(after_in_parent=_native.note_fork, after_in_child=_native.note_fork)


class Negotiated(TypedDict):
    """What a handshake agreed and cost, under the names of `kemtls connect --report`."""

    protocol: str
    group: str
    server_auth: str
    client_auth: str | None
    cipher_suite: str
    pq_key_exchange: bool
    pq_authentication: bool
    cached_certificate: bool
    issuers_omitted: bool
    kept_certificate: bool
    kept_certificate_declined: bool
    resumed: bool
    hello_retry: bool
    handshake_bytes_sent: int
    handshake_bytes_received: int
    ms_to_send: float | None
    ms_to_authenticated: float | None
    alpn: str | None
    server_name: str | None
    stored_key_declined: bool
    downgraded: bool
    cache_error: str | None


class _Stream:
    """What the two classes share."""

    _sslobj: _native.Channel | None
    _context: ssl.SSLContext

    @property
    def negotiated(self) -> Negotiated | None:
        """What the handshake agreed; None before it is complete, and after close()."""
        return cast("Negotiated | None", self._sslobj and self._sslobj.negotiated())

    @property
    def context(self) -> ssl.SSLContext:
        """The context that made it."""
        return self._context

    @context.setter
    def context(self, _context: ssl.SSLContext) -> None:
        raise NotImplementedError("a kemtls connection cannot change its context")

    @property
    def session(self) -> None:
        """None, because the context keeps the sessions and resumes them itself."""

    @session.setter
    def session(self, session: ssl.SSLSession | None) -> None:
        refuse_session(session)

    def getpeercert(self, binary_form: bool = False) -> Any:
        """The peer's certificate, as `ssl` gives it. A pinned key has none: {} or None."""
        peer = self._peer()
        if peer is None:
            return None
        return next(iter(peer.chain()), None) if binary_form else _certificates.describe(peer)

    def get_unverified_chain(self) -> list[bytes]:
        """The DER of the peer's certificates, its own first."""
        peer = self._peer()
        return peer.chain() if peer else []

    def get_verified_chain(self) -> NoReturn:
        raise NotImplementedError("kemtls does not keep the path to the root")

    def get_channel_binding(self, cb_type: str = "tls-unique") -> bytes | None:
        """The "tls-exporter" binding. "tls-unique" is None, since TLS 1.3 does not define it."""
        if cb_type not in ("tls-exporter", "tls-unique"):
            raise ValueError(f"{cb_type!r} channel binding type not implemented")
        if self._sslobj is None or cb_type == "tls-unique":
            return None
        return self._sslobj.exporter_binding()

    def compression(self) -> None:
        """None, because TLS 1.3 has no compression."""

    def shared_ciphers(self) -> None:
        """None, because the client's list is not kept."""

    def verify_client_post_handshake(self) -> NoReturn:
        raise NotImplementedError("kemtls authenticates clients only in the handshake")

    def _peer(self) -> _native.Peer | None:
        if self._sslobj is None:
            raise ValueError("the socket is closed, or not yet connected")
        return self._sslobj.peer()


class SSLObject(_Stream, ssl.SSLObject):  # type: ignore[misc]
    """What `wrap_bio` returns."""


class SSLSocket(_Stream, ssl.SSLSocket):  # type: ignore[misc]
    """What `wrap_socket` returns.

    Closing it sends close_notify, so that the peer can tell the end of the data from a cut.
    """

    _has_failed = False

    def shutdown(self, how: int) -> None:
        """Ends one direction or both. Unlike in `ssl`, the other stays encrypted."""
        if how == socket.SHUT_RDWR:
            self._try_to_notify_close()
        elif how == socket.SHUT_WR and self._sslobj:
            self._sslobj.notify_close(is_final=False)
        socket.socket.shutdown(self, how)

    def __exit__(self, *exception: object) -> None:
        # The peer must not take what was sent before an exception for the whole.
        self._has_failed = any(part is not None for part in exception)
        self.close()

    def _real_close(self) -> None:
        """Is called once the socket and all the files made from it are closed."""
        try:
            self._try_to_notify_close()
        finally:
            super()._real_close()  # type: ignore[misc]

    def _try_to_notify_close(self) -> None:
        channel = self._sslobj
        # At the interpreter's end, a daemon thread may have been stopped with the channel's lock.
        if channel and not self._has_failed and not sys.is_finalizing():
            with contextlib.suppress(OSError):
                channel.notify_close(is_final=True)


def refuse_session(session: ssl.SSLSession | None) -> None:
    if session is not None:
        raise ValueError(
            "an OpenSSL session is of no use to kemtls, whose contexts resume their own"
        )
