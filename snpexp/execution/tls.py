"""Mutual TLS between a run's scheduler and its workers, with a fresh key for each run."""

import ssl
from datetime import UTC, datetime, timedelta
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from distributed import Security

# The key dies with its run, so dates add no safety. These are too wide for any wrong clock.
VALID_EITHER_WAY = timedelta(days=3650)


class RunSecurity(Security):
    """Lets in only the holders of ``credentials``: the text of a key and of its certificate."""

    def __init__(self, credentials: str) -> None:
        certificate = credentials[credentials.index("-----BEGIN CERTIFICATE") :]
        roles = {f"tls_{role}_cert": credentials for role in ("client", "scheduler", "worker")}
        super().__init__(require_encryption=True, tls_ca_file=certificate, **roles)

    def get_connection_args(self, role: str) -> dict[str, Any]:
        return _tolerating_eof(super().get_connection_args(role))

    def get_listen_args(self, role: str) -> dict[str, Any]:
        return _tolerating_eof(super().get_listen_args(role))


def _tolerating_eof(arguments: dict[str, Any]) -> dict[str, Any]:
    # With a recent OpenSSL, the error of a connection that ends abruptly stays in the thread's
    # queue, and fails the next read on a healthy one. Dask's messages carry their own lengths,
    # so a truncated one is noticed anyway. OpenSSL 1.1 has neither the fault nor the option.
    arguments["ssl_context"].options |= getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)
    return arguments


def new_credentials() -> str:
    """A private key and its self-signed certificate, as PEM text."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "snpexp")])
    now = datetime.now(UTC)
    certificate = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=(now - VALID_EITHER_WAY).replace(tzinfo=None),
        not_valid_after=(now + VALID_EITHER_WAY).replace(tzinfo=None),
    ).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return (secret + certificate.public_bytes(pem)).decode()
