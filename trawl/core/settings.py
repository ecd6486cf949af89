"""Where this machine keeps its files and finds its servers."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

# A Unix socket's path holds 104 bytes on macOS and 108 on Linux; supervisor adds a suffix.
MAX_SOCKET_FOLDER_LENGTH = 72
_SECRET_PARAMETER = re.compile(r"(?i)([?&;]\w*(?:password|token|properties)=)([^&;\s]+)")
_USER_INFO = re.compile(r"(://[^/:\s]*:)(\S+)(?=@)")


@dataclass(frozen=True)
class Settings:
    home: Path
    cache: Path
    external_mongo: str | None = field(default=None, repr=False)
    external_redis: str | None = field(default=None, repr=False)
    api_token: str | None = field(default=None, repr=False)
    wayback: str | None = None
    chromium: str | None = None

    @classmethod
    def from_environment(cls) -> "Settings":
        return cls(
            home=Path(_variable("TRAWL_HOME") or _xdg("DATA", ".local/share")).expanduser().resolve(),
            cache=_xdg("CACHE", ".cache"),
            external_mongo=_variable("TRAWL_MONGO_URL"),
            external_redis=_variable("TRAWL_REDIS_URL"),
            api_token=_variable("TRAWL_API_TOKEN"),
            wayback=_variable("TRAWL_WAYBACK_URL"),
            chromium=_variable("TRAWL_CHROMIUM"),
        )

    @property
    def logs(self) -> Path:
        return self.home / "logs"

    @property
    def process_state(self) -> Path:
        return self.home / "run"

    @property
    def sockets(self) -> Path:
        """A private folder whose path is short and plain enough for every server and URL."""
        if re.fullmatch(rf"[A-Za-z0-9_./-]{{1,{MAX_SOCKET_FOLDER_LENGTH}}}", str(self.process_state)):
            return self.process_state
        digest = hashlib.sha256(os.fsencode(self.home)).hexdigest()[:16]
        return Path(f"/tmp/trawl-{os.getuid()}-{digest}")

    @property
    def mongo_url(self) -> str:
        return self.external_mongo or f"mongodb://{quote(str(self.sockets / 'mongo.sock'), safe='')}/trawl"

    @property
    def redis_url(self) -> str:
        return self.external_redis or f"unix://{self.sockets / 'redis.sock'}"

    def redact(self, text: str) -> str:
        """Hide the servers' passwords, also where a library quotes one outside its URL."""
        for url in filter(None, (self.external_mongo, self.external_redis)):
            text = text.replace(url, redact_url(url))
            for match in (*_USER_INFO.finditer(url), *_SECRET_PARAMETER.finditer(url)):
                for secret in {match[2], unquote(match[2])}:
                    text = re.sub(rf"(?<![\w/]){re.escape(secret)}(?!\w|://)", "***", text)
        return text


def redact_url(url: str) -> str:
    without_login = re.sub(r"(?s)^((?:[\w+]+://)?(?:[^/:]*:)?).+@", r"\1***@", url)
    return _SECRET_PARAMETER.sub(r"\1***", without_login)


def _variable(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None


def _xdg(kind: str, default: str) -> Path:
    return Path(_variable(f"XDG_{kind}_HOME") or Path.home() / default).absolute() / "trawl"
