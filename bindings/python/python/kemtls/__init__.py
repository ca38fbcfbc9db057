"""Post-quantum TLS 1.3 and KEMTLS, as an `ssl.SSLContext`.

context = kemtls.client_context(ca="ca/root.pem")
httpx.get("https://localhost:4433", verify=context)
"""

from ._context import SSLContext, client_context, server_context
from ._native import VERSION as __version__  # noqa: N811
from ._native import Kem, PrivateKey, kem, kems
from ._streams import Negotiated, SSLObject, SSLSocket

__all__ = [
    "Kem",
    "Negotiated",
    "PrivateKey",
    "SSLContext",
    "SSLObject",
    "SSLSocket",
    "__version__",
    "client_context",
    "kem",
    "kems",
    "server_context",
]
