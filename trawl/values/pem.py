"""Certificates as text."""

import re

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END CERTIFICATE-----")


def certificates(text: str) -> list[str]:
    """The PEM blocks of a text in one spelling, without keys or comments."""
    bodies = ("".join(body.split()) for body in _CERTIFICATE.findall(text))
    wrapped = ("\n".join(body[at : at + 64] for at in range(0, len(body), 64)) for body in bodies)
    return [f"-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n" for body in wrapped]
