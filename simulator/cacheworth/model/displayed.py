"""How results show themselves. `report` is imported only when one does."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Printed:
    def __str__(self) -> str:
        from cacheworth import report

        return report.as_text(self)

    def _repr_html_(self) -> str:
        from cacheworth import report

        return report.as_html(self)


class Displayed(Printed):
    def plot(self, kind: str | None = None, *, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw the result's usual plot, or the one named, on `ax` or a new figure."""
        from cacheworth import report

        return report.plot(self, kind, ax=ax, **options)
