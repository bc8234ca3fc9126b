"""A real gateway checks a platform's certificate, on its API, its socket and its files."""

import ssl
import subprocess

import pytest
from aiohttp import web
from channels.steps import configure, connected, in_state


@pytest.fixture
async def certificate(fake, tmp_path):
    """The fake moves to HTTPS, under a certificate that no system trusts."""
    file, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    subject = "-subj", "/CN=fake", "-addext", "subjectAltName=IP:127.0.0.1"
    make = "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-keyout", key, "-out", file
    subprocess.run([*make, *subject], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file, key)
    await web.TCPSite(fake._runner, "127.0.0.1", 0, ssl_context=context).start()
    fake.url = f"https://127.0.0.1:{fake._runner.addresses[-1][1]}"
    return file


async def test_a_platform_is_reached_only_under_a_trusted_certificate(fake, certificate, real_crew, script):
    configure(real_crew, fake)
    crew = await real_crew.start()
    assert "CERTIFICATE_VERIFY_FAILED" in (await in_state(crew, fake, "reconnecting"))["detail"]
    crew.env["SSL_CERT_FILE"] = str(certificate)
    await crew.restart()
    await connected(crew, fake)
    await fake.say("look", files={"list.txt": b"buy milk"})
    assert "buy milk" in (await crew.prompts(1))[0]
