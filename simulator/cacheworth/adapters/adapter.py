"""One provider API, as the rest of the program sees it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from cacheworth.adapters.anthropic.thinking import check_unedited, signature_after
from cacheworth.adapters.controls import Controls
from cacheworth.adapters.layout import Layout
from cacheworth.adapters.meter import Meter, Native, RequestHead
from cacheworth.adapters.parsing import read_rows
from cacheworth.adapters.parts import Part
from cacheworth.adapters.plan import Plan
from cacheworth.adapters.reading import PartReading, Reading, blocks_of
from cacheworth.adapters.shapes import GENERIC, METERS, api_of_response, meter_for
from cacheworth.adapters.tokens import CountTokens
from cacheworth.adapters.usage_map import UsageMap
from cacheworth.adapters.wire import Body, Json, copied, encoded
from cacheworth.adapters.writer import Writer
from cacheworth.catalog import Model
from cacheworth.model.errors import InputError
from cacheworth.model.options import Options
from cacheworth.model.request import Request
from cacheworth.model.usage import Usage

_HEAD = msgspec.json.Decoder(RequestHead)


@dataclass(frozen=True, eq=False)
class Adapter:
    """Pure: no method changes its arguments, keeps state or logs."""

    api: str
    layout: Layout
    controls: Controls
    writer: Writer

    def plan(self, options: Options, model: Model | None) -> Plan:
        """What is sent for these options. Raises `RefusedError` for marks in a refused order."""
        return self.controls.plan(options, model)

    def render(self, request: Request, plan: Plan) -> Json:
        """The wire body. Raises `RefusedError` for what the provider would refuse."""
        body = self._planned(self.writer.prompt(request, plan), plan)
        self.parse(body, plan.model)
        return body

    def apply(self, body: Body, plan: Plan) -> Json:
        """A copy of a wire body with the plan's options and marks in place of its own."""
        return next(self.apply_to_each([body], plan))

    def apply_to_each(self, bodies: Iterable[Body], plan: Plan) -> Iterator[Json]:
        """`apply` in bulk, reading once the history that the bodies share."""
        reading = Reading(plan.model, self.layout.vendor)
        for body in bodies:
            before = read_rows(body, self.layout, reading, strict=False)
            result = self._planned(body, plan)
            after = read_rows(result, self.layout, reading, strict=True)
            if reading.capabilities.refuses_edited_prefix:
                check_unedited(before, after, result)
            yield result

    def parse(
        self, body: Body, model: Model | None, count_tokens: CountTokens | None = None
    ) -> NDArray[np.void]:
        """A request's blocks. Raises `RefusedError` for what the provider would refuse."""
        reading = Reading(model, self.layout.vendor, count_tokens)
        return blocks_of(read_rows(body, self.layout, reading, strict=True).tobytes())

    def parts(self, body: Body, model: Model | None) -> list[Part]:
        """The content and place of each block that `parse` gives."""
        reading = PartReading(model, self.layout.vendor)
        return reading.parts(read_rows(body, self.layout, reading, strict=False))

    def thinking_signature(self, body: Body, model: Model | None) -> str:
        """A signature for a simulated reply's thinking, by which `parse` can tell a later edit."""
        reading = Reading(model, self.layout.vendor)
        return signature_after(read_rows(body, self.layout, reading, strict=False))

    @property
    def usage_map(self) -> UsageMap:
        return self._meter.usage_map

    def usage_columns(self, usage: Native) -> Json:
        """Trace columns for a usage object: the six counts, and whatever else it states."""
        return _stated(meter_for(self.api, _object(usage, "usage")).usage_columns(usage))

    def response_columns(self, response: Native, at: datetime | None = None) -> Json:
        """Trace columns for a response. `at` is when it was made, for rules that have changed."""
        api = self.api
        if self._meter.usage_of(_object(response, "response")) is None or api == GENERIC:
            api = api_of_response(response) or api
        usage = METERS[api].usage_of(response)
        usage = {} if usage is None else _object(usage, "usage")
        return _stated(meter_for(api, usage).response_columns(response, usage, at))

    def request_columns(self, body: Body) -> Json:
        """Trace columns for a request body. One that cannot be read states nothing."""
        try:
            raw = encoded(body)
            head = _HEAD.decode(raw)
        except (ValueError, TypeError, RecursionError):
            return {}
        return _stated(self._meter.request_columns(head, raw))

    def merge_stream(self, events: Iterable[Native]) -> Json:
        """The response that a stream adds up to, as far as its bill goes."""
        events = [event for event in events if isinstance(event, Mapping)]
        spoken = next(filter(None, map(api_of_response, events)), self.api)
        return METERS[spoken].merge_stream(events)

    def _planned(self, body: Body, plan: Plan) -> Json:
        result = copied(body)
        for path, value in copied(plan.fields).items():
            self.writer.set(result, path, value)
        self.writer.complete(result, plan)
        if plan.options.prompt_cache is not None:
            self.writer.unmark(result)
        if levels := self.writer.marked_levels(plan):
            ends = {part.level: part for part in self.parts(result, plan.model) if part.markable}
            for level in levels:
                if level in ends:
                    self.writer.mark(result, ends[level].location, plan.marks[level], plan)
        return result

    @property
    def _meter(self) -> Meter:
        return METERS[self.api]


def _object(value: Any, name: str) -> Native:
    if not isinstance(value, Mapping):
        raise InputError(f"{name} is a {type(value).__name__}, not an object")
    return value


def _stated(columns: Json) -> Json:
    return {
        name: value for name, value in columns.items() if value is not None or name in Usage._fields
    }
