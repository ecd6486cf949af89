"""Which part of a long list a page shows."""

import math
from typing import NamedTuple

from flask import request
from werkzeug.exceptions import BadRequest

SIZE = 50
MAX_PAGE = 10**9


class Paging(NamedTuple):
    number: int  # from 1
    size: int = SIZE

    @property
    def skip(self) -> int:
        return (self.number - 1) * self.size

    def last(self, total: int) -> int:
        return max(1, math.ceil(total / self.size))


def asked(size: int = SIZE, argument: str = "page") -> Paging:
    number = request.args.get(argument, type=int) if request.args.get(argument) else 1
    if number is None or not 1 <= number <= MAX_PAGE:
        raise BadRequest(f"`{argument}` is a whole number from 1 to {MAX_PAGE:,}.")
    return Paging(number, size)
