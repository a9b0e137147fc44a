"""A judge whose certificate comes from the organisation's own authority."""

import ssl
import subprocess

from shop import ANA, POLICY, Peer, check


def test_the_roots_of_ssl_cert_file_are_trusted(serve, tmp_path):
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"]
    extensions = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    command = ["openssl", "req", "-x509", *key, "-subj", "/CN=judge", *extensions, "-out", "cert.pem"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    judge = Peer(lambda request: 418)
    judge.server.socket = context.wrap_socket(judge.server.socket, server_side=True)
    url = judge.url.replace("http:", "https:")
    policy = POLICY + f"judge: {{ api: openai, url: '{url}', model: m, duties: [authorize] }}"
    with judge:
        for env, cause in [({}, "certificate"), ({"SSL_CERT_FILE": str(tmp_path / "cert.pem")}, "418")]:
            assert cause in check(serve(policy, env=env).as_("backend"), principal=ANA)["reason"]
