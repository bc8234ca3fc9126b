"""The certificate authorities, loaded only by a gateway that connects to Slack or Discord."""

import functools
import os
import ssl


def import_aiohttp() -> None:
    """Its import reads the authorities twice, which takes 2 MiB and a tenth of the launch. Here it finds none.

    So a connection that is not given `context()` may trust nobody.
    """
    chosen = os.environ.get("SSL_CERT_FILE")
    os.environ["SSL_CERT_FILE"] = os.devnull
    import aiohttp  # noqa: F401

    if chosen is None:
        del os.environ["SSL_CERT_FILE"]
    else:
        os.environ["SSL_CERT_FILE"] = chosen


@functools.cache
def context() -> ssl.SSLContext:
    """The first call reads files, so make it in a thread."""
    return ssl.create_default_context()
