"""What a bare word or a phrase of a query looks for, and which posts have it."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass

from trawl.core.blogs import words
from trawl.core.store.connections import Document, Store
from trawl.core.store.posts import search_index
from trawl.core.store.posts.search_index import FEW

MIN_PREFIX = 3  # characters before a *
COMMON = 20_000  # posts; terms that more have are not told apart by how rare they are
_PREFIX_WEIGHT = 3
Scores = dict[int, float]  # by a post's key


@dataclass(frozen=True)
class Phrase:
    """One word, or several that must follow each other."""

    words: tuple[str, ...]
    terms: tuple[str, ...]  # of the index; a post that has the phrase has them all
    is_prefix: bool = False  # its last word may go on

    @classmethod
    def of(cls, text: str, *, is_prefix: bool = False) -> "Phrase":
        """Raises ValueError for a prefix that is too short."""
        pieces = words.pieces(text)
        own = tuple(word for piece in pieces for word in piece.words)
        needed = [term for piece in pieces for term in piece.needed]
        is_prefix = is_prefix and list(own[-1:]) == needed[-1:]  # without spaces in its script, any word may go on
        if is_prefix and len("".join(own)) < MIN_PREFIX:
            raise ValueError(f"a * needs at least {MIN_PREFIX} letters before it")
        return cls(own, tuple(dict.fromkeys(needed[:-1] if is_prefix else needed)), is_prefix)

    @classmethod
    def readings(cls, text: str) -> list["Phrase"]:
        """What a word of a query may mean. The start of an indicator, which is one word, would fall into several."""
        found = words.unfinished_indicator(text)
        plain = cls.of(text, is_prefix=text.endswith("*"))
        if not found:
            return [plain]
        before, start = cls.of(found[0]), found[1]
        indicator = cls((*before.words, start), before.terms, is_prefix=True)
        return [indicator] if start.endswith(".") else [plain, indicator]

    def is_in(self, field: Document) -> bool:
        """Whether a post has it, by its `search`."""
        has_terms = set(self.terms) <= {entry.rpartition(" ")[0] for entry in field["terms"]}
        return has_terms and (self.is_one_term or bool(re.search(self.pattern, field["words"])))

    @property
    def pattern(self) -> str:
        return words.pattern(list(self.words), is_prefix=self.is_prefix)

    @property
    def is_one_term(self) -> bool:
        return self.terms == ("".join(self.words),)


class PhraseFinder:
    """Finds phrases for one query, and remembers how many posts have each term."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._whole = store.db.posts.estimated_document_count()
        self._frequencies: dict[str, int] = {}

    def at_most(self, phrase: Phrase) -> int:
        """A guess at how many posts have it, by which the rarest phrase is looked for first."""
        return min(map(self._frequency, phrase.terms), default=COMMON)

    def candidates(self, phrase: Phrase, among: Collection[int] | None) -> Scores:
        """Those posts `among` the keys that may have a phrase, by the index alone. None stands for all posts."""
        if not phrase.terms:
            found = search_index.with_prefix(self._store, phrase.words[0])
            score = _PREFIX_WEIGHT * self._rarity(len(found))
            return {key: score for key in found if among is None or key in among}
        scores: Scores = {}
        for place, term in enumerate(sorted(phrase.terms, key=self._frequency)[:4]):
            if place and (not scores or (place > 1 and len(scores) > FEW and self._frequency(term) == COMMON)):
                break  # it would rule out little
            weights, rarity = search_index.weights(self._store, term, among), self._rarity(self._frequency(term))
            among = scores = {
                key: scores.get(key, 0) + rarity * weight
                for key, weight in weights.items()
                if among is None or key in among
            }
        return scores

    def confirmed(self, phrase: Phrase, keys: Collection[int]) -> Collection[int]:
        """Those of its `candidates` that do have a phrase."""
        if phrase.is_one_term or not phrase.terms:
            return keys
        return search_index.with_phrase(self._store, phrase.pattern, keys)

    def _frequency(self, term: str) -> int:
        if term not in self._frequencies:
            self._frequencies[term] = search_index.frequency(self._store, term, COMMON)
        return self._frequencies[term]

    def _rarity(self, frequency: int) -> float:
        """BM25's inverse document frequency."""
        return math.log(1 + (max(self._whole - frequency, 0) + 0.5) / (frequency + 0.5))
