"""What readers of spans share."""

from collections import Counter
from typing import Any, Final

from cacheworth.model.notes import Assumption
from cacheworth.readers.formats.span_attributes import cache_tokens, instrument, span_round
from cacheworth.readers.log import Json, Log, Reader
from cacheworth.readers.rounds import Role, Round, derived_id, total

INPUT_EXCLUDES_CACHE: Final = Assumption(
    "Input counts of some spans",
    "exclude cached and written tokens",
    "most spans from the same instrument show fewer input tokens than cached ones",
    "--input-includes-cached",
)


class SpanReader(Reader[dict[str, Any]]):
    record_type = dict[str, Any]

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self._spans: list[Round] = []
        self._undecided: list[tuple[object, Round]] = []
        self._proven: Counter[object] = Counter()

    def call_of(self, attributes: Json) -> Round:
        call, excludes_cache = span_round(attributes)
        if excludes_cache is None:
            self._undecided.append((instrument(attributes), call))
        elif excludes_cache:
            self._proven[instrument(attributes)] += 1
            call.input_tokens = total(call.input_tokens, cache_tokens(call))
        return call

    def add(self, call: Round, trace: object, span: object, parent: object) -> None:
        """Add a span with its place in its trace, by which `joins.spans` counts each call once."""
        if span:
            call.link = f"{trace}/{span}"
            call.parent_link = f"{trace}/{parent}" if parent else None
            if call.role != Role.PLAIN_SPAN:
                call.request_id = call.request_id or derived_id("span", call.link, call.timestamp)
        call.source_line = self.log.line
        self._spans.append(call)

    def finish(self) -> None:
        told = self.log.options.input_includes_cached
        undecided = Counter(writer for writer, _ in self._undecided)
        for writer, call in self._undecided:
            by_majority = told is None and self._proven[writer] > undecided[writer]
            if by_majority:
                self.log.assume(INPUT_EXCLUDES_CACHE)
            if by_majority or told is False:
                call.input_tokens = total(call.input_tokens, cache_tokens(call))
        for call in self._spans:
            self.log.add(call)
