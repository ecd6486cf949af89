"""Faults that are explained to the user in a sentence, without a traceback."""


class TrawlError(Exception):
    """The work could not be done."""

    exit_code = 1


class InputError(TrawlError):
    """The command line, or a file that it names, is at fault."""

    exit_code = 2


class StateError(TrawlError):
    """The run's state does not allow what was asked."""


class WaitTimeout(TrawlError, TimeoutError):
    """The run had not ended in the time that was given. It goes on."""
