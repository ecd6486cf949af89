"""What each part of the demo is given."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from trawl.core.errors import TrawlError
from trawl.demo.loopback import Web
from trawl.operations.session import Session


@dataclass(frozen=True)
class Demo:
    session: Session
    web: Web
    scratch: Path  # removed when the demo ends
    say: Callable[[str], None]
    run_command: Callable[[list[str]], int | None]  # returns its exit status

    def trawl(self, *words: str, unshown: Sequence[str] = ()) -> None:
        """Run a real command. `unshown` flags only point it at the made-up web."""
        self.say("")
        self.say(f"$ trawl {shlex.join(word.replace(f'{self.scratch}/', '') for word in words)}")
        code = self.run_command([*words, *unshown])
        if code == 130:
            raise KeyboardInterrupt
        if code:
            raise TrawlError(f"the demo stopped: that command exited with {code}")
