"""JSON records that are rows of a usage table. They are handed on whole, to `readers.tables`."""

from typing import Any

from cacheworth.readers.log import FlatRecords, Json, Log, Reader
from cacheworth.readers.tables import is_usage_record


class TableRows(Reader[dict[str, Any]]):
    name = "table"
    is_last_resort = True
    record_type = dict[str, Any]

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self._table = FlatRecords(log.source, [], [])

    @staticmethod
    def recognises(record: Json) -> bool:
        return is_usage_record(record)

    def owns(self, record: dict[str, Any]) -> bool:
        return bool(self._table.records) and record.keys() == self._table.records[-1].keys()

    def take(self, record: dict[str, Any]) -> None:
        self._table.lines.append(self.log.line)
        self._table.records.append(record)

    def finish(self) -> None:
        if self._table.records:
            self.log.findings.tables.append(self._table)
