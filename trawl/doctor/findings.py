"""What a check has to say."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    check: str
    level: Literal["ok", "warning", "failed"]  # after a warning, work is slower or less safe; failed, it cannot go on
    message: str
    advice: str | None = None
