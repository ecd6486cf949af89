"""The certificate authorities that a run trusts."""

import hashlib
import os
import re
import ssl
from pathlib import Path

import certifi

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END CERTIFICATE-----")


def certificates(text: str) -> list[str]:
    """The PEM blocks of a text in one spelling, without keys or comments."""
    bodies = ("".join(body.split()) for body in _CERTIFICATE.findall(text))
    wrapped = ("\n".join(body[at : at + 64] for at in range(0, len(body), 64)) for body in bodies)
    return [f"-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n" for body in wrapped]


def bundle(extra_pem: str | None, folder: Path) -> Path:
    """A file in `folder` with Mozilla's roots, this machine's and `extra_pem`, each once."""
    files = filter(None, (certifi.where(), ssl.get_default_verify_paths().cafile))
    texts = [Path(name).read_text("latin-1") for name in files] + [extra_pem or ""]
    path = folder / f"roots-{hashlib.sha256(''.join(texts).encode()).hexdigest()[:16]}.pem"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.urandom(4).hex()}")
        try:
            draft.write_text("".join(dict.fromkeys(certificates("\n".join(texts)))))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    return path
