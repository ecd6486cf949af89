"""The kinds of value that the API takes and gives."""

import re
from datetime import UTC, datetime
from typing import Any

from marshmallow import ValidationError, fields, validate

from trawl.core.text import timestamp
from trawl.values import urls

_WEB_URL = "^https?://[^/]"
_STORABLE = r"^[^\x00]*$"
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class Text(fields.String):
    def __init__(self, longest: int = 1000, shortest: int = 0, about: str = "", **options: Any) -> None:
        metadata = {"pattern": _STORABLE} | options.pop("metadata", {})
        metadata |= {"description": about} if about else {}
        super().__init__(validate=validate.Length(shortest or None, longest), metadata=metadata, **options)

    def _deserialize(self, value: Any, *arguments: Any, **options: Any) -> str:
        text = super()._deserialize(value, *arguments, **options)
        if _UNSTORABLE.search(text):
            raise ValidationError("It holds a NUL or half of a surrogate pair.")
        return text


class Link(Text):
    """A URL. It is kept as it was written, since ids are made from it."""

    def __init__(self, **options: Any) -> None:
        metadata = {"pattern": _WEB_URL, "example": "https://blog.example/"}
        super().__init__(urls.MAX_URL_LENGTH, metadata=metadata, **options)

    def _deserialize(self, value: Any, *arguments: Any, **options: Any) -> str:
        text = super()._deserialize(value, *arguments, **options)
        if not re.match(_WEB_URL, text) or not text.isprintable():
            raise ValidationError("It must be an HTTP or HTTPS URL, such as https://example.com/blog/.")
        try:
            urls.to_seed(text)
        except ValueError as error:
            raise ValidationError(str(error)) from None
        return text


class Moment(fields.DateTime):
    """Any ISO 8601 in, which is UTC unless it says otherwise; UTC out."""

    def __init__(self, *, ends_day: bool = False, exact: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self._ends_day = ends_day  # a bare date means all of that day
        self._exact = exact  # to the millisecond, so that it can be given back as `updated_after`

    def _serialize(self, value: datetime | None, *_: Any, **__: Any) -> str | None:
        if value and self._exact:
            return f"{timestamp(value)[:-1]}.{value.microsecond // 1000:03}Z"
        return timestamp(value) if value else None

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> datetime:
        try:
            text = re.sub(r"(?<=:\d\d)((?:\.\d+)?) (?=\d\d:?\d\d$)", r"\1+", value)  # a query turns + into a space
            moment = datetime.fromisoformat(text.upper())
            if self._ends_day and len(text) <= len("2024-09-21"):
                moment = moment.replace(hour=23, minute=59, second=59, microsecond=999_999)
            moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
            moment.astimezone(UTC)
        except (TypeError, ValueError, OverflowError):
            raise ValidationError("It must be a moment in ISO 8601, such as 2024-09-21T00:00:00Z.") from None
        return moment


class Boolean(fields.Boolean):
    def _deserialize(self, value: Any, *_: Any, **__: Any) -> bool:
        if not isinstance(value, bool):
            raise ValidationError("It must be true or false.")
        return value


class Several(fields.List[Any]):
    """In a query: `a,b`, or the name repeated."""

    def _deserialize(self, value: Any, *arguments: Any, **options: Any) -> list[Any]:
        return super()._deserialize([each for text in value for each in text.split(",") if each], *arguments, **options)


class Categories(fields.Field[str | list[str]]):
    """One category, as history4feed has it, or a list of them. It is given back as it was given."""

    _ONE = Text(200)
    _SEVERAL = fields.List(_ONE, validate=validate.Length(max=100))

    def __init__(self, **options: Any) -> None:
        one = {"type": "string", "maxLength": 200, "pattern": _STORABLE}
        super().__init__(metadata={"oneOf": [one, {"type": "array", "items": one, "maxItems": 100}]}, **options)

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Any:
        return (self._ONE if isinstance(value, str) else self._SEVERAL).deserialize(value)
