"""Figures as a sentence shows them."""

from decimal import Decimal


def amount(value: Decimal | float | None, currency: str = "USD") -> str:
    """Money to the cent, or to two significant digits below ten cents."""
    if value is None:
        return "unknown"
    size = abs(float(value))
    places = 2
    while 0 < size < 10.0 ** (1 - places) and places < 8:
        places += 1
    digits = f"{size:,.{places}f}"
    sign = "-" if value < 0 and digits.strip("0.") else ""
    return f"{sign}${digits}" if currency == "USD" else f"{sign}{digits} {currency}"


def percent(share: float | None) -> str:
    if share is None:
        return "unknown"
    if 0 < share < 0.0005:
        return "under 0.1%"
    return f"{share:.0%}" if abs(share) >= 0.0995 and not 0.995 <= share < 1 else f"{share:.1%}"


def listed(names: list[str], most: int = 3) -> str:
    """`a, b and c`, each once, with any beyond `most` counted."""
    names = list(dict.fromkeys(names))
    shown = names if len(names) <= most else [*names[:most], f"{len(names) - most} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that none can drive a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
