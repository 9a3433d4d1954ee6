"""Time zones as R names them: by a place, or by POSIX's offset, which counts westward."""

from __future__ import annotations

import re
from datetime import UTC, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import available_timezones

_POSIX = re.compile(r"(?:<[^>]*>|[A-Za-z]{3,})([+-]?)([01]?\d)(?::(\d\d))?")
_places = cache(available_timezones)


def zone_from_r(name: str) -> str | tzinfo:
    """UTC stands in for a zone that only R knows; the instants are the same in any."""
    if name in _places():
        return name
    if not (parts := _POSIX.fullmatch(name)):
        return UTC
    west = timedelta(hours=int(parts[2]), minutes=int(parts[3] or 0))
    return timezone(west if parts[1] == "-" else -west)


def zone_for_r(zone: tzinfo | None) -> str:
    if str(zone) in _places():
        return str(zone)
    if zone is None or not (east := zone.utcoffset(None)):
        return "UTC"
    hours, minutes = divmod(int(abs(east).total_seconds()) // 60, 60)
    sign, opposite = ("+", "-") if east > timedelta(0) else ("-", "+")
    return f"<{sign}{hours:02}{minutes:02}>{opposite}{hours:02}:{minutes:02}"
