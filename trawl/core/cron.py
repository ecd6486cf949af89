"""Cron lines, read as Debian's cron reads them, in a named time zone."""

from dataclasses import dataclass
from datetime import UTC, datetime
from difflib import get_close_matches
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from trawl.core.errors import InputError
from trawl.core.text import printable

MAX_LINE_LENGTH = 1000
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FORM = "Give minute, hour, day, month and weekday in quotes, as in '0 3 * * *'; or @hourly, @daily or @weekly"


@dataclass(frozen=True)
class Cron:
    line: str
    timezone: str

    @classmethod
    def parse(cls, line: str, timezone: str) -> "Cron":
        """Read a cron line in a time zone.

        Raises InputError for an unknown zone, and for a line that is malformed or never comes true.
        """
        typed = " ".join(line.split())
        cron = cls(_NICKNAMES.get(typed.lower(), typed), _zone_named(timezone))
        try:
            if len(typed) > MAX_LINE_LENGTH:
                raise CronSimError(f"it is over {MAX_LINE_LENGTH:,} characters long")
            if len(cron.line.split()) != 5:  # a sixth is the second to some programs, and the year to others
                raise CronSimError("it does not have five fields")
            cron.after(datetime.now(UTC))
        except (CronSimError, StopIteration) as error:
            cause = str(error).lower() or "that day never comes"
            raise InputError(f"'{printable(typed[:100])}' is no cron line: {cause}. {_FORM}") from None
        return cron

    def after(self, moment: datetime) -> datetime:
        """The first time that is later than `moment`, in UTC."""
        times = (each.astimezone(UTC) for each in CronSim(self.line, moment.astimezone(ZoneInfo(self.timezone))))
        return next(each for each in times if each > moment)  # in an hour that repeats, the first can be past

    def explain(self) -> str:
        """The line in words, as in "At 03:00 every day, Europe/Paris time"."""
        return f"{CronSim(self.line, datetime.now(UTC)).explain()}, {self.timezone} time"


def _zone_named(typed: str) -> str:
    zones = {name.lower(): name for name in available_timezones() - {"localtime"}}  # which differs between machines
    wanted = typed.strip().lower().replace(" ", "_")
    if wanted in zones:
        return zones[wanted]
    close = [name for name in sorted(zones) if name.endswith(f"/{wanted}")] or get_close_matches(wanted[:100], zones, 1)
    hint = f"Did you mean {zones[close[0]]}?" if close else "Give a name such as Europe/Paris or UTC."
    raise InputError(f"'{printable(typed[:100])}' is no time zone. {hint}")
