"""The HTTP client for a model's endpoint or an MCP server. It is the library that both SDKs load."""

import ssl

import httpx2

TIMEOUT = httpx2.Timeout(600, connect=15)


def client_for(url: str, headers: dict[str, str] | None = None) -> httpx2.AsyncClient:
    """It follows no redirect, and uses no proxy for this machine: either would take a credential elsewhere."""
    address = httpx2.URL(url)
    local = address.host in ("localhost", "127.0.0.1", "::1")
    # Loading the certificate authorities is slow, and plain HTTP has no use for them. An empty context trusts nobody.
    verify = address.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return httpx2.AsyncClient(headers=headers, timeout=TIMEOUT, verify=verify, trust_env=not local)
