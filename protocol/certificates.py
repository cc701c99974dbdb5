"""Keys and X.509 certificates, all as PEM text. A study is its own certificate authority.

An authority's text is its first certificate, which names the study for good, and then its latest
renewal if it has one. Both have the same subject and key, so each vouches for what the other does.

Only an invite has a true start. All others are valid from 1970, since a start that a wrong clock
had put in the future would shut its holder out, even from renewing. An early start gives nothing
away: nobody can show a certificate before it is made.
"""

import hashlib
import ipaddress
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Self

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from inpp.storage.errors import InputError

AUTHORITY_LIFETIME = timedelta(days=3650)
PARTY_LIFETIME = timedelta(days=730)

_PEM = serialization.Encoding.PEM
_FOR_CLIENTS = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])
_CLOCK_SKEW = timedelta(hours=1)
_ALWAYS = datetime(1970, 1, 1, tzinfo=UTC)
_HOST_NAME = re.compile(r"\w[\w-]{0,62}(\.\w[\w-]{0,62})*", re.ASCII)


def new_key() -> str:
    key, pkcs8 = ec.generate_private_key(ec.SECP256R1()), serialization.PrivateFormat.PKCS8
    return key.private_bytes(_PEM, pkcs8, serialization.NoEncryption()).decode()


def signing_request(key: str) -> str:
    """Proof of holding `key`, which carries only its public half."""
    builder = x509.CertificateSigningRequestBuilder().subject_name(_name("inpp party"))
    return _signed(builder, key)


def fingerprint(certificate: str | bytes) -> str:
    return hashlib.sha256(_load(certificate).public_bytes(serialization.Encoding.DER)).hexdigest()


def expiry(certificate: str) -> datetime:
    return _load(certificate).not_valid_after_utc


def start(certificate: str) -> datetime:
    return _load(certificate).not_valid_before_utc


def is_early(certificate: str) -> bool:
    return datetime.now(UTC) < start(certificate)


def latest(authority: str) -> str:
    """The authority's certificate to trust. TLS might otherwise pick one that is not valid now."""
    every = _split(authority)
    return ([each for each in every if not is_early(each)] or every)[-1]


def is_due(certificate: str, lifetime: timedelta = PARTY_LIFETIME) -> bool:
    """Whether it is not valid yet, or has less than half of a `lifetime` left.

    That leaves a party that is often away time to renew.
    """
    return is_early(certificate) or expiry(certificate) - datetime.now(UTC) <= lifetime / 2


def lifetime_to_outlast(certificate: str) -> timedelta:
    """Give a party's lifetime, or more if a clock that is behind would end it before this one."""
    return max(PARTY_LIFETIME, expiry(certificate) - datetime.now(UTC))


@lru_cache(maxsize=4_096)
def holder(certificate: str | bytes) -> str:
    """Names a certificate's subject and key, and so stays the same when it is renewed."""
    loaded = _load(certificate)
    key = loaded.public_key().public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    return hashlib.sha256(loaded.subject.public_bytes() + key).hexdigest()


def host_names(certificate: str) -> list[str]:
    names = _load(certificate).extensions.get_extension_for_class(x509.SubjectAlternativeName)
    return [str(name.value) for name in names.value]


def was_issued_by(certificate: str, authority: str) -> bool:
    try:
        _load(certificate).verify_directly_issued_by(_load(authority))
    except (ValueError, TypeError, InvalidSignature):
        return False
    return True


def same_key(certificate: str, other: str) -> bool:
    return _load(certificate).public_key() == _load(other).public_key()


def check_credentials(authority: str, certificate: str, key: str) -> None:
    """Raise ValueError unless the three parse and the key is the certificate's."""
    try:
        if not was_issued_by(certificate, authority):
            raise ValueError("the certificate is not the authority's")
        if any(holder(each) != holder(authority) for each in _split(authority)):
            raise ValueError("the renewal is another authority's")
        if _load(certificate).public_key() != _private(key).public_key():
            raise ValueError("the key does not belong to the certificate")
    except (UnsupportedAlgorithm, x509.InvalidVersion, TypeError) as error:
        raise ValueError("a certificate or key is damaged") from error


@dataclass(frozen=True)
class Authority:
    certificate: str
    key: str = field(repr=False)

    @classmethod
    def create(cls) -> Self:
        key = new_key()
        public = _private(key).public_key()
        name = _name(f"inpp authority {x509.random_serial_number() % 16**12:012x}")
        usage = x509.KeyUsage(
            digital_signature=False,
            content_commitment=False,
            key_encipherment=False,
            data_encipherment=False,
            key_agreement=False,
            key_cert_sign=True,
            crl_sign=True,
            encipher_only=False,
            decipher_only=False,
        )
        builder = (
            _builder(name, name, public, AUTHORITY_LIFETIME)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(usage, critical=True)
        )
        return cls(_signed(builder, key), key)

    def issue_server(self, request: str, names: Sequence[str]) -> str:
        alternatives = x509.SubjectAlternativeName([_host(name) for name in names])
        purpose = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
        return self._issue(request, "inpp computation party", PARTY_LIFETIME, purpose, alternatives)

    def issue_client(self, request: str, subject: str, lifetime: timedelta = PARTY_LIFETIME) -> str:
        """Issue a certificate for clients only, so that no party can pose as the server."""
        return self._issue(request, subject, lifetime, _FOR_CLIENTS)

    def issue_invite(self, request: str, lifetime: timedelta) -> str:
        """Issue one valid only from now, so that a clock that is ahead cannot lengthen it."""
        begins = datetime.now(UTC) - _CLOCK_SKEW
        return self._issue(request, "invite", lifetime, _FOR_CLIENTS, begins=begins)

    def renewed(self) -> "Authority":
        """Itself, or with a renewal if that is due."""
        if not is_due(latest(self.certificate), AUTHORITY_LIFETIME):
            return self
        first = _load(self.certificate).public_bytes(_PEM).decode()
        return Authority(first + self.renew(first, AUTHORITY_LIFETIME), self.key)

    def renew(self, certificate: str | bytes, lifetime: timedelta = PARTY_LIFETIME) -> str:
        """Reissue the same subject, key and extensions, for a whole new lifetime."""
        old = _load(certificate)
        builder = _builder(old.subject, old.issuer, _own_curve(old.public_key()), lifetime)
        for extension in old.extensions:
            if not isinstance(extension.value, x509.SubjectKeyIdentifier):
                builder = builder.add_extension(extension.value, extension.critical)
        return _signed(builder, self.key)

    def _issue(
        self,
        request: str,
        subject: str,
        lifetime: timedelta,
        *extensions: x509.ExtensionType,
        begins: datetime = _ALWAYS,
    ) -> str:
        issuer = _load(self.certificate).subject
        builder = _builder(_name(subject), issuer, _requested_key(request), lifetime, begins)
        no_authority = x509.BasicConstraints(ca=False, path_length=None)
        builder = builder.add_extension(no_authority, critical=True)
        key_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(_private(self.key).public_key())
        for extension in (key_id, *extensions):
            builder = builder.add_extension(extension, critical=False)
        return _signed(builder, self.key)


def _signed(
    builder: x509.CertificateBuilder | x509.CertificateSigningRequestBuilder, key: str
) -> str:
    return builder.sign(_private(key), hashes.SHA256()).public_bytes(_PEM).decode()


def _builder(
    subject: x509.Name,
    issuer: x509.Name,
    key: ec.EllipticCurvePublicKey,
    lifetime: timedelta,
    begins: datetime = _ALWAYS,
) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(key)
        .serial_number(x509.random_serial_number())
        .not_valid_before(begins)
        .not_valid_after(datetime.now(UTC) + lifetime)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
    )


def _requested_key(request: str) -> ec.EllipticCurvePublicKey:
    try:
        parsed = x509.load_pem_x509_csr(request.encode())
        if parsed.is_signature_valid:
            return _own_curve(parsed.public_key())
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
        pass
    raise InputError("The signing request is not valid. Send PEM, signed by its own P-256 key.")


def _own_curve(key: object) -> ec.EllipticCurvePublicKey:
    if not (isinstance(key, ec.EllipticCurvePublicKey) and isinstance(key.curve, ec.SECP256R1)):
        raise ValueError("the key is not on P-256")
    return key


def _host(name: str) -> x509.GeneralName:
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        if _HOST_NAME.fullmatch(name):
            return x509.DNSName(name)
    else:
        if not address.is_unspecified:
            return x509.IPAddress(address)
    raise InputError(
        f"{name!r} is not a name that parties can dial. Give a DNS name or an IP address, "
        "without a port."
    )


def _name(common: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common)])


def _load(certificate: str | bytes) -> x509.Certificate:
    pem = certificate.encode() if isinstance(certificate, str) else certificate
    return x509.load_pem_x509_certificate(pem)


def _split(authority: str) -> list[str]:
    loaded = x509.load_pem_x509_certificates(authority.encode())
    return [each.public_bytes(_PEM).decode() for each in loaded]


def _private(key: str) -> ec.EllipticCurvePrivateKey:
    private = serialization.load_pem_private_key(key.encode(), None)
    if not isinstance(private, ec.EllipticCurvePrivateKey):
        raise ValueError("the key is not an elliptic-curve key")
    return private
