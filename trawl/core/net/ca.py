"""The certificate authorities that a run trusts."""

import hashlib
import os
import ssl
from pathlib import Path

import certifi

from trawl.values.pem import certificates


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
