"""Tells a link that does something, such as logging out or deleting, from a page about that."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, unquote_plus

from trawl.values import urls

RULES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def _listed(*names: str) -> frozenset[str]:
    return frozenset(word for name in names for word in RULES[name].split())


_SIGN_OUTS, _VERBS = _listed("sign_outs"), _listed("sign_outs", "verbs")
_ANY_VERBS, _COMMANDS = _VERBS | _listed("weak_verbs"), _VERBS | _listed("weak_verbs", "commands")
_HOLDERS, _COMMAND_WORDS = _listed("holders"), _ANY_VERBS | _listed("holders", "objects")
_COMMAND_PARAMETERS, _ROUTE_PARAMETERS = _listed("command_parameters"), _listed("route_parameters")
_ACTING_PARAMETERS, _MANUALS, _BLOGS = _listed("acting_parameters"), _listed("manuals"), _listed("blogs")
_CONSOLES = _listed("consoles")
_HAS = {name: re.compile(pattern, re.IGNORECASE | re.VERBOSE).search for name, pattern in RULES["patterns"].items()}

_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_SPLIT_SIGN_OUT = re.compile(r"(?<![a-z])(log|sign|end|cerrar)[-_ ](out|off|session|sesion)(?![a-z])")
_WORD = re.compile(r"[^\W_]+")
_SCRIPT_ENDING = re.compile(r"\.(?:php\d?|aspx?|ashx|jspa?|do|action|cgi|pl|cfm)$", re.IGNORECASE)
_DATE_FOLDERS = re.compile(r"/(?:19|20)\d\d/[01]\d(?:/[0-3]\d)?(?=/)")
_ID = re.compile(r"\d+|(?=.*\d)[0-9a-f-]{12,}", re.IGNORECASE).fullmatch
_YEAR = re.compile(r"(?:19|20)\d\d").fullmatch
_ID_PARAMETER = re.compile(r"(?:^|&)(?:\w*id|pk|item|key|product|sku)=[^&]", re.IGNORECASE).search


def is_action(url: str, *, signed_in: bool = False, by_token: bool = True) -> bool:
    """Whether a GET of the URL may change something, or be taken for an attack.

    `signed_in` says that the request has a login. Without `by_token`, a nonce alone does not make it an action.
    """
    path, _, query = urls.target_of(url).partition("?")
    path = unquote(path)
    target = f"{path}?{unquote(query)}" if query else path
    if _HAS["places"](target) or _HAS["attacks"](target) or (signed_in and _HAS["session_places"](target)):
        return True
    has_token = _HAS["tokens"](target) or (signed_in and _HAS["session_tokens"](target))
    if by_token and has_token and not _HAS["files"](target):
        return True
    has_id = bool(_ID_PARAMETER(query))
    # A host such as support.example.com has a sign-out of its own.
    in_manual = _has_manual_folder(path) if signed_in else is_in_manual(url)
    if _path_acts(path, has_id=has_id, signed_in=signed_in, in_manual=in_manual):
        return True
    return any(_parameter_acts(name, value, has_id=has_id, signed_in=signed_in) for name, value in _parameters(query))


def is_in_manual(url: str) -> bool:
    """Whether a URL lies under a folder or a host such as `docs`."""
    return urls.host_of(url).partition(".")[0] in _MANUALS or _has_manual_folder(urls.target_of(url).partition("?")[0])


def _has_manual_folder(path: str) -> bool:
    return not _MANUALS.isdisjoint(path.lower().split("/")[:-1])


def _words(text: str) -> list[str]:
    return _WORD.findall(_SPLIT_SIGN_OUT.sub(r"\1\2", _CAMEL_HUMP.sub("_", text).lower()))


def _parameters(query: str) -> Iterator[tuple[str, str]]:
    for pair in filter(None, re.split("[&;]", query)):
        name, _, value = pair.partition("=")
        yield unquote_plus(name), unquote_plus(value)


def _path_acts(path: str, *, has_id: bool, signed_in: bool, in_manual: bool = False) -> bool:
    segments = [each.partition(";")[0] for each in _DATE_FOLDERS.sub("/blog", path).split("/") if each]
    is_command = signed_in and len(segments) > 1 and segments[-1].lower() in _COMMANDS and not in_manual
    if is_command and (_ID(segments[-2]) or not _CONSOLES.isdisjoint(segments)):
        return True
    for at, segment in enumerate(segments):
        name, is_script = _SCRIPT_ENDING.subn("", segment)
        words = _words(name)
        if words[-1:] in (["html"], ["htm"]) and not _SIGN_OUTS.isdisjoint(words):
            words.pop()
        if _ANY_VERBS.isdisjoint(words):
            continue
        before, after = segments[:at], segments[at + 1 :]
        previous = before[-1].lower() if before else ""
        names_id = has_id or any(_ID(each) and not _YEAR(each) for each in [previous, *after])
        if (in_manual or previous in _BLOGS) and not (names_id or is_script):
            continue
        if not _COMMAND_WORDS.issuperset(words):
            # A title, unless it is spelt as code is: delete_widget.php, or /removeWidget/7.
            is_code = is_script or (names_id and "-" not in name and "." not in name)
            if is_code and not _VERBS.isdisjoint([words[0], words[-1]]):
                return True
            continue
        has_holder = not _HOLDERS.isdisjoint([*words, *_words(previous)])
        if not _VERBS.isdisjoint(words) or names_id or has_holder or (signed_in and before and not after):
            return True
    return False


def _parameter_acts(name: str, value: str, *, has_id: bool, signed_in: bool) -> bool:
    words, name = _words(name), name.lower()
    if name in _ACTING_PARAMETERS:
        return True
    if _COMMAND_WORDS.issuperset(set(words) - {"id"}) and not _ANY_VERBS.isdisjoint(words):
        has_object = len(words) > 1 or bool(_ID(value)) or has_id or signed_in
        return has_object or not _VERBS.isdisjoint(words)
    if name in _COMMAND_PARAMETERS or name.endswith(("action", "action]")):
        return _is_command(value)
    # A lone word is a route only for a sign-out: `q` and `title` also hold searches and the names of articles.
    is_route = "/" in value or "." in value or (name not in ("q", "title") and not _SIGN_OUTS.isdisjoint(_words(value)))
    if name in _ROUTE_PARAMETERS and is_route and "://" not in value:
        return _path_acts(value.replace(".", "/"), has_id=has_id, signed_in=signed_in)
    return False


def _is_command(value: str) -> bool:
    """Whether a value is a command, as `trash`, `user.logout` or `deletecomment` are and `get_like_count` is not."""
    words = _words(value)
    if not words or not _VERBS.isdisjoint(words):
        return bool(words)
    glued = (words[0].removeprefix(verb) for verb in _COMMANDS if words[0].startswith(verb))
    return words[0] in _COMMANDS or words[-1] in _ANY_VERBS or not _COMMAND_WORDS.isdisjoint(glued)
