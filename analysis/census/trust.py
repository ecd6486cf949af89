"""What the `tls` of a response says of its certificate. In each answer, None is "not recorded"."""

from datetime import datetime, timedelta

from trawl.core.store.connections import Document

# A certificate is near its end within the smaller of these. Automatic renewal comes with a third of its life left.
NEAR_END, NEAR_END_OF_LIFE = timedelta(days=14), 1 / 4
INCOMPLETE, NOT_VERIFIED = "the chain omits an intermediate, which browsers fetch", "not verified"


def is_verified(tls: Document | None) -> bool | None:
    if not tls:
        return None
    return False if tls.get("error") else tls.get("verified")


def is_trusted(tls: Document | None) -> bool | None:
    """Whether a browser accepts it."""
    return True if tls and tls.get("incomplete") else is_verified(tls)


def fault_of(tls: Document | None) -> str | None:
    """Why it is known not to verify."""
    if not tls or is_verified(tls) is not False:
        return None
    return INCOMPLETE if tls.get("incomplete") else tls.get("error") or NOT_VERIFIED


def is_near_end(tls: Document, moment: datetime) -> bool | None:
    """True past its end, too."""
    if not (end := tls.get("not_after")):
        return None
    start = tls.get("not_before")
    margin = min(NEAR_END, (end - start) * NEAR_END_OF_LIFE) if start else NEAR_END
    return bool(end - moment <= margin)
