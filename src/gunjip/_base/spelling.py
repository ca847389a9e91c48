"""Numbers, dates and gaps that a file's reader has left as text."""

import contextlib
import datetime
import math
import re
from numbers import Number
from typing import Any

import numpy as np

from gunjip._base.errors import warn
from gunjip._base.tables import is_null

# How files spell a gap among numbers.
_GAPS = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", "."))
# Such as "3,750", "39,1", "$5", "12%" and "39.1 mm".
_FORMATTED = re.compile(r"[-+]?[$€£¥]? ?\d[\d,.' ]*(%|[$€£]| [^\W\d]{1,3})?")


def name_of(level: Any) -> str:
    """One spelling for a category, whether a library holds it as 1, 1.0 or "1". Missing is ""."""
    if type(level) is str:
        return level
    if is_null(level):
        return ""
    if isinstance(level, bytes):
        return level.decode(errors="backslashreplace")
    is_whole = isinstance(level, (float, np.floating)) and float(level).is_integer()
    return str(int(level) if is_whole else level)


def moment_of(level: Any) -> datetime.datetime | None:
    """For a date, or one written as ISO 8601. Without a zone it is in UTC."""
    if isinstance(level, datetime.date) and not is_null(level):
        level = level.isoformat()
    if isinstance(level, str) and level[4:5] == level[7:8] == "-":
        with contextlib.suppress(ValueError):
            moment = datetime.datetime.fromisoformat(level)
            return moment.replace(tzinfo=moment.tzinfo or datetime.UTC)
    return None


def number_of(level: Any) -> float | None:
    """NaN for a gap, and None for a category. A zero in front marks a code, such as "02139"."""
    if is_null(level):
        return math.nan
    if moment := moment_of(level):
        return moment.timestamp()
    if isinstance(level, (str, bytes)):
        text = name_of(level).strip().lower()
        if text in _GAPS:
            return math.nan
        if text in ("true", "false"):
            return float(text == "true")
        if "_" in text or (text[0] == "0" and text[1:2].isdigit()):
            return None
    elif not isinstance(level, (Number, np.bool_)):
        return None
    try:
        return float(level)
    except (TypeError, ValueError):
        return None
    except OverflowError:
        return math.inf


def kind_of_levels(levels: list[Any], column: object, *, maybe_codes: bool) -> str:
    """Whether a column's distinct values are "numeric", "nominal", or numbers with "strays".

    With `maybe_codes`, someone made the digits text on purpose, unless marks for gaps explain it.
    """
    if sum(number_of(level) is None for level in levels[:200]) <= 20:
        numbers = [number_of(level) for level in levels]
        words = [level for level, n in zip(levels, numbers, strict=True) if n is None]
        gaps = [level for level, n in zip(levels, numbers, strict=True) if n != n]
        if not words:
            spared = len(gaps) == len(levels) or not all(map(is_null, gaps))
            is_dates = any(map(moment_of, levels[:9]))
            return "nominal" if maybe_codes and not (spared or is_dates) else "numeric"
        if len(levels) > 10 * len(words) and not any(name_of(word).isdigit() for word in words):
            return "strays"
    words = [name_of(level).strip() for level in levels[:200] if number_of(level) is None]
    if len(words) > 10 and all(_FORMATTED.fullmatch(w) and not w.isdigit() for w in words):
        warn(
            f"In {column}, values such as {words[0]!r} are taken for categories. Convert them to "
            'numbers, or call the column "nominal" in kinds.',
            UserWarning,
        )
    return "nominal"
