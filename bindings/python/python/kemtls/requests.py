"""The adapter by which a `requests.Session` takes a context."""

import os
import ssl
from typing import Any

from requests.adapters import HTTPAdapter


class Adapter(HTTPAdapter):
    """Connects under `context`, and adds no roots to it, neither certifi's nor the environment's.

    session.mount("https://", Adapter(context))
    """

    def __init__(self, context: ssl.SSLContext, **options: Any) -> None:
        self._context = context
        super().__init__(**options)

    def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
        super().init_poolmanager(*arguments, **options, ssl_context=self._context)

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        return super().proxy_manager_for(proxy, **options, ssl_context=self._context)

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:  # noqa: ARG002
        # requests puts the bundle that the environment names in place of True.
        bundles = [os.environ.get(name) for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")]
        if cert or not verify or (verify is not True and verify not in bundles):
            message = "kemtls takes its verification and its certificate from the context"
            raise ValueError(message)
        conn.cert_reqs, conn.ca_certs, conn.ca_cert_dir = "CERT_REQUIRED", None, None
