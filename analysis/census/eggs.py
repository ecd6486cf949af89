"""Ranks headers by how human and how rare they look."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache

from trawl.analysis import language, lexicon
from trawl.analysis.base import Column, Pipeline, Query, script
from trawl.analysis.census.counting import shown
from trawl.analysis.census.detector import DECODED, DECODING, NAME, VALUE, WHERE, Detector
from trawl.analysis.census.flags import REFRESH
from trawl.analysis.census.injections import ANALYSIS as INJECTIONS
from trawl.analysis.census.links import ANALYSIS as LINKS
from trawl.analysis.census.powered_by import ANALYSIS as POWERED_BY
from trawl.analysis.census.profanity import ANALYSIS as PROFANITY
from trawl.analysis.census.recruiting import ANALYSIS as RECRUITING
from trawl.analysis.census.summary import SUMMARY
from trawl.analysis.census.summary.lines import Line
from trawl.analysis.lexicon import fits, pattern
from trawl.core.jobs.flags import Flag
from trawl.core.store.connections import Document
from trawl.values.cookies import name_and_value

MIN_PLAYFUL = 0.3  # of a joke's words, leaving out the small ones
_WORDS = re.compile(r"[A-Za-z]{3,}").findall


def is_diagnostic(name: str, value: str) -> bool:
    """Whether it reports trouble, by its words or its name, and hardly uses a word that such reports do not."""
    if pattern("errors.speaker").search(value) and not pattern("errors.admitted").search(f"{name} {value}"):
        return False
    words = language.read(value)
    scolds = words.technical and pattern("errors.rules").search(value) and not pattern("errors.chat").search(value)
    if not (scolds or fits("errors.names", name) or pattern("errors.trouble").search(value)):
        return False
    plain = language.inflected("error_words")
    playful = [
        word
        for word in words.everyday
        if word not in plain and not pattern("errors.formal").search(word) and not pattern("errors.trouble").match(word)
    ]
    small = lexicon.words("small_words") | lexicon.words("personal_words")
    content = sum(word.lower() not in small for word in _WORDS(value))
    return not words.foreign and len(playful) < MIN_PLAYFUL * max(content, 1)


def is_error_code(name: str, value: str) -> bool:
    """Whether both the name and a value that is no prose report trouble, as in `X-Squid-Error: ERR_DNS_FAIL 0`."""
    return bool(fits("errors.names", name) and pattern("errors.trouble").search(value.replace("_", " ")))


MIN_POINTS = 0.65  # points, under which a header is no candidate
FAME = 1.5  # what a well-known egg adds to its score
_POINTS_BY_WORDS = {1: 1.2, 2: 2.6, 3: 3.2, 4: 3.6}  # for a value with that many everyday words
SAYING = 2.5  # points for a phrase that nothing else has noticed
# So that no name and no kind of find floods the list, each further row of one keeps this part of the last one's weight.
SAME_NAME, SAME_NAME_PAST_FIVE, ADVERTS = 0.9, 0.5, 0.7
ADVERT, INJECTION, FACE, PICTURE = "a job advert", "an injection joke", "a face", "a picture"
Signal = tuple[float, str]
_LETTERS = re.compile(r"[^\W\d_]{3}|[^\x00-\x7f]|[:;^_]").search
_CHANT = re.compile(r"([a-z]{2,3})\1\1|([aeiouyz])\2\2\2").search
_LIST = re.compile(r"^\S*$|[;=|*]| '|\w-\w|^[^ ]+,").search
_ID = re.compile(r"\d\D*\d\D*\d").search
_NUMBERED = re.compile(r"[\w.:-]*\d[\w.:-]*")
_JOINED = re.compile(r"[A-Za-z']+(?:[-_+][A-Za-z']+){2,}[.!?]*").fullmatch
_MODEL_NUMBER = re.compile(r" \d{2,4}$")  # as in "Toaster 3000"; a version has a dot or one digit
_SWITCH = re.compile(r"\d*|true|false|yes", re.IGNORECASE).fullmatch
_EXCLAIMS = re.compile(r"[a-z][!?]+(?:$|[\s\"])|[a-z]\.\.\.").search


def signals(name: str, value: str) -> list[Signal]:
    """Each reason to think that a person wrote this for fun, with its points."""
    standard = name in lexicon.words("standard_headers")
    value = value[: language.MAX_LENGTH]
    found = list(_of_value(name, value, standard)) if _LETTERS(value) or value == "<3" else []
    surely_human = any(why.startswith((ADVERT, INJECTION, FACE, PICTURE)) for _, why in found)
    if not surely_human and (is_diagnostic(name, value) if found else is_error_code(name, value)):
        return []
    if not standard:
        # An odd name over an id or a switch is more often a product's name.
        weight = 1.0 if found else 0.3 if _ID(value) else 0.75 if _SWITCH(value) else 1.0
        found += [(points * weight, why) for points, why in _of_name(name)]
        if sum(points for points, _ in found) < SAYING and language.is_saying(name, "" if _SWITCH(value) else value):
            found.append((SAYING, "name and value read as one phrase"))
    if found and pattern("eggs.boilerplate").search(value):
        found = [(points * 0.25, why) for points, why in found]
    return sorted(found, reverse=True)


def _of_value(name: str, value: str, standard: bool) -> Iterator[Signal]:
    if pictures := language.pictures(value):
        yield 5, f"{PICTURE} ({language.picture_name(pictures[0])})"
    elif pattern("eggs.faces").search(value):
        yield 3.5, FACE
    if name == "set-cookie":
        value = name_and_value(value)[1]
    elif standard and fits("eggs.lists", name) and _LIST(value):
        return
    names_a_maker = fits("eggs.makers", name)
    words = language.read(_MODEL_NUMBER.sub("", value) if names_a_maker else value.replace('="', " "))
    spaced = " " in value or bool(not standard and _JOINED(value))
    if words.everyday:
        points = _POINTS_BY_WORDS[min(len(words.everyday), 4)] * words.purity
        yield points, f"everyday words ({', '.join(words.everyday[:3])})"
    if spaced and words.human >= 3 and (words.small or words.personal or words.foreign >= 3):
        yield 2.5 * words.purity**0.5, "reads like a sentence"
    if not words.foreign and not fits("eggs.tags", name) and language.is_foreign_prose(value):
        yield 2.5, "a sentence in another language"
    if not words.everyday and any(find["kind"] == "whimsical" for find in POWERED_BY.detect(Line(name, value, value))):
        yield 1, "an unlikely thing to run on"
    if names_a_maker and pattern("eggs.relics").search(value):
        yield 3, "a machine from a museum or a story"
    if words.personal and (spaced or words.everyday) and words.human >= 2:
        yield 1.5 * words.purity**0.5, "speaks to the reader"
    if words.human and _EXCLAIMS(value):
        yield 1, "exclaims or asks"
    if words.human and any(PROFANITY.detect(Line(name, value, value))):
        yield 1.5, "swears"
    if any(RECRUITING.detect(Line(name, value, value))):
        yield 2, ADVERT
    if any(INJECTIONS.detect(Line(name, value, value))):
        yield 3.5, INJECTION
    if (
        "://" in value
        and not standard
        and any(link["kind"] == "video" for link in LINKS.detect(Line(name, value, value)))
    ):
        yield 3, "links to a video"


@lru_cache(maxsize=4096)
def _of_name(name: str) -> list[Signal]:
    words = language.read_name(name)
    found: list[Signal] = []
    if words.everyday:
        points = (2.8 if len(words.everyday) > 1 else 2.0) * words.purity**1.5
        found.append((points, f"an odd name ({', '.join(words.everyday[:3])})"))
    if (words.personal and words.purity > 0.5 and words.human >= 2) or (words.everyday and words.human >= 3):
        found.append((1.5, "the name is a phrase"))
    elif words.everyday and language.is_phrase(name):
        found.append((2, "the name is a phrase"))
    if _CHANT(name):
        found.append((3.5, "the name is a chant"))
    if language.pictures(name):
        found.append((5, "a picture in the name"))
    return found


class Eggs(Detector):
    question = "What did a person write for fun?"
    columns = (NAME, VALUE, DECODED, Column("why"), Column("score", "number"), *WHERE)
    decodes = True
    options = (REFRESH, Flag("--no-famous", "eggs: give well-known eggs no lift.", type=bool))

    def detect(self, line: Line) -> Iterator[Document]:
        found = signals(line.name, line.value)
        if found and line.encoding not in ("", "escapes", "mojibake"):
            found.append((2, f"hidden in {line.encoding}"))
        points = sum(points for points, _ in found)
        if points >= MIN_POINTS or line.name in lexicon.table("eggs")["famous"]:
            reasons = [why for part, why in found if part >= points / 8]
            # Values are one joke if they differ only in numbers, or if the joke is all in the name.
            in_name = {why for _, why in _of_name(line.name)}
            in_value = sum(part for part, why in found if why not in in_name) >= MIN_POINTS
            joke = _NUMBERED.sub("0", line.value[:100].lower()) if in_value else ""
            facts = {
                "is_standard": line.name in lexicon.words("standard_headers"),
                "advert": any(why == ADVERT for _, why in found),
            }
            yield {"human": points, "reasons": reasons, "joke": joke, **facts}

    def pipeline(self, query: Query) -> Pipeline:
        famous = {"$in": ["$name", [] if query.options.get("no_famous") else lexicon.table("eggs")["famous"]]}
        seen = {"$add": ["$sites", "$hop_sites"]}
        # A standard name is common whatever it holds, so only its value's rarity counts.
        crowd = {"$cond": ["$is_standard", 1, "$name_sites"]}
        # 1 on a single site, and 0.25 on every site.
        spread = {"$ln": {"$max": [1, {"$sqrt": {"$multiply": [seen, {"$max": [seen, crowd]}]}}]}}
        rarity = {"$subtract": [1, {"$multiply": [0.75 / math.log(max(SUMMARY.of(query)["answered"], 1000)), spread]}]}
        rare = {"$cond": [{"$eq": [seen, 1]}, "on one site", {"$concat": ["on ", {"$toString": seen}, " sites"]}]}
        reasons = {"$concatArrays": ["$reasons", {"$cond": [famous, ["well known"], []]}]}
        best = {"score": -1, "sites": -1, "name": 1, "value": 1}
        return [
            {"$match": {"part": "eggs", "$expr": {"$or": [{"$gte": ["$human", MIN_POINTS]}, famous]}}},
            {"$set": {"score": {"$add": [{"$multiply": ["$human", rarity]}, {"$cond": [famous, FAME, 0]}]}}},
            {"$group": {"_id": ["$name", "$joke"], "row": {"$top": {"sortBy": best, "output": "$$ROOT"}}}},
            {"$replaceWith": "$row"},
            *_weigh_down("$name", _power(SAME_NAME, 1), _power(SAME_NAME_PAST_FIVE, 5)),
            *_weigh_down("$advert", {"$cond": ["$advert", _power(ADVERTS, 1), 1]}),
            {"$sort": best},
            *query.limit,
            {
                "$set": {
                    "score": {"$round": ["$score", 2]},
                    "why": {
                        "$concat": [
                            {
                                "$reduce": {
                                    "input": reasons,
                                    "initialValue": "",
                                    "in": {"$concat": ["$$value", "$$this", "; "]},
                                }
                            },
                            rare,
                        ]
                    },
                }
            },
            shown("name", "value", "why", "score", "sites", "hop_sites", "name_sites", "examples", "query", **DECODING),
        ]


def _weigh_down(group: str, *factors: Document) -> Pipeline:
    """Multiply each score by factors that depend on `place`, the row's place in its group."""
    return [
        {"$set": {"order": {"score": {"$multiply": ["$score", -1]}, "name": "$name", "value": "$value"}}},
        {"$setWindowFields": {"partitionBy": group, "sortBy": {"order": 1}, "output": {"place": {"$rank": {}}}}},
        {"$set": {"score": {"$multiply": ["$score", *factors]}}},
    ]


def _power(base: float, free_places: int) -> Document:
    return {"$pow": [base, {"$max": [0, {"$subtract": ["$place", free_places]}]}]}


ANALYSIS = Eggs("eggs")

if __name__ == "__main__":
    script(ANALYSIS)
