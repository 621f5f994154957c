"""A throwaway certificate authority and a server certificate for loopback."""

import datetime
import ipaddress
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID


@dataclass
class Certificates:
    ca: Path
    certificate: Path
    key: Path


_SIGNS_CERTIFICATES = x509.KeyUsage(
    digital_signature=False,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    key_cert_sign=True,
    crl_sign=False,
    encipher_only=False,
    decipher_only=False,
)


def _sign(subject, key, issuer, issuer_key, *critical):
    """Python 3.13 verifies strictly, and so needs the key identifiers and usage."""

    def name(text):
        return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])

    now = datetime.datetime.now(datetime.UTC)
    own = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
    issuers = x509.AuthorityKeyIdentifier.from_issuer_public_key(
        issuer_key.public_key()
    )
    builder = (
        x509.CertificateBuilder()
        .subject_name(name(subject))
        .issuer_name(name(issuer))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(days=1))
        .not_valid_after(now + datetime.timedelta(days=365))
        .add_extension(own, critical=False)
        .add_extension(issuers, critical=False)
    )
    for extension in critical:
        builder = builder.add_extension(extension, critical=True)
    signed = builder.sign(issuer_key, hashes.SHA256())
    return signed.public_bytes(serialization.Encoding.PEM)


def issue(directory, *, intermediate=False):
    """An ``intermediate`` CA is signed by a root that is written nowhere."""
    files = Certificates(*(directory / n for n in ("ca.crt", "tls.crt", "tls.key")))
    ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    authority = x509.BasicConstraints(ca=True, path_length=None), _SIGNS_CERTIFICATES
    loopback = x509.SubjectAlternativeName(
        [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), x509.DNSName("localhost")]
    )
    ca_name = f"sandbox {x509.random_serial_number():x}"
    signer = ca_name, ca_key
    if intermediate:
        signer = f"root of {ca_name}", ec.generate_private_key(ec.SECP256R1())
    files.ca.write_bytes(_sign(ca_name, ca_key, *signer, *authority))
    files.certificate.write_bytes(_sign("localhost", key, ca_name, ca_key, loopback))
    files.key.write_bytes(
        key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
    )
    return files
