"""The checks of `trawl doctor`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Diagnosis:
    check: str
    level: Literal["ok", "warning", "failed"]  # after a warning, work is slower or less safe; failed, it cannot go on
    message: str
    advice: str | None = None
