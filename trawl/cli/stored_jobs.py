"""A job's command line as a schedule stores it: checked, kept with its files, and read again on any machine."""

import copy
import os
import re
import shlex
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from trawl.analysis import masking
from trawl.cli.jobs import GroupSpec, JobCommand, JobSpec, job_command, parse_with
from trawl.cli.messages import say
from trawl.cli.session import Session
from trawl.core.errors import InputError
from trawl.core.jobs.options import Options
from trawl.core.kinds import KINDS
from trawl.core.net.credentials import split_login
from trawl.core.store.connections import Document, Store
from trawl.core.store.runs import Run
from trawl.core.store.schedules import files
from trawl.core.store.schedules.records import Job
from trawl.core.text import printable
from trawl.operations import control
from trawl.producer.inputs.streams import STDIN, label

MAX_FILE_BYTES = 2**30
_REFUSED = {
    "name": "its runs are named after the schedule",
    "series": "its runs are the series of its own name",
    **dict.fromkeys(("output", "junit", "markdown"), "it runs on any machine, and so writes no file"),
}
_IGNORED = ("workers", "detach", "debug")
_CHECKS = ("fail_on", "min_hit_rate", "min_pages")
_MAY_BE_URL = re.compile(r"\s*\S*[:@]").match  # unlike an agent such as "Bot (me@example.com)"
# Given a parameter and what was typed for it, gives what the job is to get in its place.
Redirect = Callable[[click.Parameter, str], str]


@contextmanager
def checked_job(words: Sequence[str], schedule: str) -> Iterator[Job]:
    """Check a job and all its input, and start nothing. Within the block, each file's content is at its `source`."""
    if not "".join(words).isprintable():
        raise InputError("the job's command holds a control character, or bytes that are not UTF-8")
    found: list[Document] = []
    with tempfile.TemporaryDirectory(prefix="trawl-") as folder:

        def note(param: click.Parameter, path: str) -> str:
            is_stream = path == STDIN or (os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path))
            if not (_is_path(param) or is_stream or os.path.isfile(path)):
                return path
            source = _spooled(path, Path(folder, f"input-{len(found) + 1}")) if is_stream else Path(path)
            if os.path.isfile(source) and source.stat().st_size > MAX_FILE_BYTES:
                raise InputError(f"{label(path)} is over the limit of {MAX_FILE_BYTES >> 30} GiB; pack it with gzip")
            found.append({"param": param.name, "path": path, "source": source})
            return str(source) if is_stream else path

        spec, ctx = _parse(words, note)
        _refuse_flags(ctx, schedule)
        if isinstance(spec, JobSpec):
            spec.plan.check_input()
            for each in spec.plan.notes():
                say(each)
        has_checks = any(ctx.params.get(name) is not None for name in _CHECKS)
        yield Job(words[0], list(words), _without_secrets(words, ctx), found, has_checks)


@dataclass(frozen=True)
class _Loaded:
    spec: JobSpec | GroupSpec

    def start(self, session: Session, name: str, series: str) -> None:
        spec = self.spec
        if isinstance(spec, GroupSpec):
            spec.start(session, series=series, name=name)
        else:
            spec.plan.feed(session.store, control.open_run(session.store, spec.plan, name, series=series)[0])

    def check(self, session: Session, run: Run) -> None:
        if isinstance(self.spec, JobSpec):
            self.spec.finish(session, run)


@contextmanager
def load(store: Store, job: Job) -> Iterator[_Loaded]:
    """A stored job. For the block, the working directory is a folder that holds its files."""
    with tempfile.TemporaryDirectory(prefix="trawl-") as folder, chdir(folder):

        def fetch(param: click.Parameter, path: str) -> str:
            stored = next((each for each in job.files if (each["param"], each["path"]) == (param.name, path)), None)
            if stored is None:
                return path
            # A word that only happened to name a file, such as example.com, has to stay as it was typed.
            keeps_its_name = not _is_path(param) and path != STDIN and os.sep not in path
            name = "stdin" if path == STDIN else Path(path).name
            place = Path(name) if keeps_its_name else Path(tempfile.mkdtemp(dir=folder), name)
            files.get(store, stored["id"], place)
            return str(place)

        yield _Loaded(_parse(job.words, fetch)[0])


class _Redirected(click.ParamType[Any]):
    name = "path"

    def __init__(self, original: click.Parameter, redirect: Redirect) -> None:
        self._original, self._redirect = original, redirect

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return self._original.type.convert(self._redirect(self._original, str(value)), param, ctx)


def _parse(words: Sequence[str], redirect: Redirect) -> tuple[JobSpec | GroupSpec, click.Context]:
    """Read a command line, with each parameter that may name a file redirected."""
    command: JobCommand = copy.copy(job_command(words))
    command.params = [copy.copy(each) for each in command.params]
    for param in command.params:
        if param.name in _REFUSED and isinstance(param.type, click.Path):
            param.default = STDIN if isinstance(param.default, str) else param.default  # so no folder need be writable
        elif _is_path(param) or (not KINDS[words[0]].analysis and _may_name_a_file(param, command._options_type)):
            param.type = _Redirected(copy.copy(param), redirect)
    return parse_with(command, words)


def _is_path(param: click.Parameter) -> bool:
    return isinstance(param.type, click.Path | click.File)


def _may_name_a_file(param: click.Parameter, options: type[Options]) -> bool:
    """A plug-in need not declare its files. But an option that is stored as typed is text, whatever it spells."""
    is_stored_as_typed = param.name in options.flags() and param.callback is None
    return param.type is click.STRING and param.name not in _REFUSED and not is_stored_as_typed


def _refuse_flags(ctx: click.Context, schedule: str) -> None:
    for param in ctx.command.params:
        if param.name and ctx.get_parameter_source(param.name) is ParameterSource.COMMANDLINE:
            if param.name in _REFUSED and (param.name, ctx.params[param.name]) != ("series", schedule):
                raise InputError(f"a schedule's job cannot have {param.opts[-1]}: {_REFUSED[param.name]}")
            if param.name in _IGNORED:
                say(f"Warning: {param.opts[-1]} has no effect in a schedule")


def _spooled(path: str, place: Path) -> Path:
    """A copy of a pipe, which can be read only once. It stops just past the limit."""
    with open(0 if path == STDIN else path, "rb", closefd=path != STDIN) as stream, place.open("wb") as file:
        while file.tell() <= MAX_FILE_BYTES and (block := stream.read(2**20)):
            file.write(block)
    return place


def _without_secrets(words: Sequence[str], ctx: click.Context) -> str:
    names = [re.escape(name) for name, _ in ctx.params.get("headers") or ()]
    header = re.compile(rf"((?:{'|'.join([*names, 'authorization', 'cookie'])})\s*:).*", re.IGNORECASE)

    def hide(word: str) -> str:
        flag, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
        value, hidden = header.subn(r"\1 ***", value)
        if not hidden:
            value = masking.mask(split_login(value)[0] if _MAY_BE_URL(value) else value)
        return flag + equals + value

    return printable(shlex.join(map(hide, words)))
