"""One call from a request and options to the body that a provider would be sent."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from cacheworth.adapters.registry import adapter_for
from cacheworth.adapters.wire import Json
from cacheworth.catalog import Catalog
from cacheworth.model.adjustments import Adjustment
from cacheworth.model.errors import InputError
from cacheworth.model.options import Options
from cacheworth.model.request import Request


class Rendered(NamedTuple):
    body: Json
    adjustments: tuple[Adjustment, ...]


def render(
    request: Request | Mapping[str, Any],
    model_name: str,
    options: Options | Mapping[str, Any] | None = None,
    api: str | None = None,
    catalog: Catalog | None = None,
) -> Rendered:
    """The wire body in `api`, or in the model's own API, with what could not be sent as asked.

    Raises `RefusedError` for a request that the provider would refuse.
    """
    if not isinstance(request, Request):
        request = Request.validated(request, "request")
    if not isinstance(options, Options):
        options = Options.validated(options or {}, "options")
    model = (catalog or Catalog.load()).resolve(model_name)
    if api is None and (model is None or model.api is None):
        raise InputError(f"the price table gives no API for the model {model_name!r}; pass api")
    adapter = adapter_for(api or (model.api if model else None))
    plan = adapter.plan(options, model)
    if request.model is None:
        # A name such as `openai/gpt-5` is the table's own; a dated one is the provider's.
        name = model.id if model and "/" in model_name else model_name
        request = request.model_copy(update={"model": name})
    return Rendered(adapter.render(request, plan), plan.adjustments)
