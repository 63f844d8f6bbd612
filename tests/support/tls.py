"""Serves a loopback server over TLS, with a certificate that no default trust store has."""

import shutil
import ssl
import subprocess

import pytest


def enable_tls(server, directory):
    """Switch a `server` that has not started to HTTPS, and return its certificate's path."""
    if shutil.which("openssl") is None:
        pytest.skip("needs openssl")
    certificate_path, key_path = directory / "certificate.pem", directory / "key.pem"
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    paths = ["-out", certificate_path, "-keyout", key_path]
    subprocess.run(["openssl", *request.split(), *names, *paths], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate_path, key_path)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.url = server.url.replace("http:", "https:")
    return certificate_path
