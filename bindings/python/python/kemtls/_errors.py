"""Makes the `ssl` module's exceptions for the native half."""

import os
import ssl

# For each way in which a peer's certificate fails, OpenSSL's X509_V_ERR number.
_VERIFY_CODES = {
    "bad_certificate": 28,
    "expired": 10,
    "not_pinned": 28,
    "revoked": 23,
    "untrusted": 20,
    "wrong_name": 62,
}


def failure(cause: str, message: str) -> Exception:
    """The exception for one of the causes in docs/bindings.md."""
    error: Exception
    if cause == "invalid_argument":
        error = ValueError(message)
    elif cause == "truncated":
        error = ssl_error(
            ssl.SSLEOFError, ssl.SSL_ERROR_EOF, "UNEXPECTED_EOF_WHILE_READING", message
        )
    elif cause in _VERIFY_CODES:
        kind = ssl.SSLCertVerificationError
        error = ssl_error(kind, ssl.SSL_ERROR_SSL, "CERTIFICATE_VERIFY_FAILED", message)
        vars(error).update(verify_code=_VERIFY_CODES[cause], verify_message=message)
    else:
        error = ssl_error(ssl.SSLError, ssl.SSL_ERROR_SSL, cause.upper(), message)
    vars(error)["cause"] = cause
    return error


def system_failure(cause: str, number: int, path: str | None) -> OSError:
    """The subclass of OSError that `open` or a socket would raise."""
    error = OSError(number, os.strerror(number), *([] if path is None else [path]))
    vars(error)["cause"] = cause
    return error


def misuse(reason: str, message: str) -> ssl.SSLError:
    error = ssl_error(ssl.SSLError, ssl.SSL_ERROR_SSL, reason, message)
    vars(error)["cause"] = "invalid_argument"
    return error


def want_read() -> ssl.SSLError:
    message = "The operation did not complete (read)"
    return ssl_error(ssl.SSLWantReadError, ssl.SSL_ERROR_WANT_READ, None, message)


def want_write() -> ssl.SSLError:
    message = "The operation did not complete (write)"
    return ssl_error(ssl.SSLWantWriteError, ssl.SSL_ERROR_WANT_WRITE, None, message)


def ssl_error(
    kind: type[ssl.SSLError], code: int, reason: str | None, message: str
) -> ssl.SSLError:
    error = kind(code, f"[KEMTLS: {reason}] {message}" if reason else message)
    vars(error).update(library="KEMTLS" if reason else None, reason=reason)
    return error
