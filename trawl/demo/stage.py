"""What each chapter of the demo is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from core.errors import TrawlError
from trawl.cli import cli
from trawl.cli.messages import command, say
from trawl.demo.loopback import Web
from trawl.session import Session


@dataclass(frozen=True)
class Stage:
    session: Session
    web: Web
    scratch: Path  # removed when the demo ends

    def trawl(self, *words: str, unshown: Sequence[str] = ()) -> None:
        """Run a real command. `unshown` flags only point it at the made-up web."""
        say()
        say(f"$ {command(*(word.replace(f'{self.scratch}/', '') for word in words))}")
        code = cli.main([*words, *unshown], prog_name="trawl", standalone_mode=False)
        if code == 130:
            raise KeyboardInterrupt
        if code:
            raise TrawlError(f"the demo stopped: that command exited with {code}")
