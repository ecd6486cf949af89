"""Tells the user what a site crawl left alone, and why."""

from collections.abc import Mapping

from trawl.analysis import skipped
from trawl.cli.messages import say
from trawl.cli.session import Session
from trawl.core.store.runs import Run


def say_skipped(session: Session, run: Run, own_reasons: Mapping[str, str] | None = None) -> None:
    """Say how many URLs were skipped for each reason. `own_reasons` explains the words of the job's `refusal`."""
    for sentence, example in skipped.reasons(session.store, run, own_reasons):
        say(sentence)
        if example:
            say(f"  such as {example}")
