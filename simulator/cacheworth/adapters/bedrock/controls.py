"""Options as Converse's fields. Claude's thinking travels among the model's own fields."""

from collections.abc import Mapping
from typing import Any, ClassVar

import msgspec

from cacheworth.adapters.anthropic.controls import AnthropicControls
from cacheworth.adapters.controls import NOT_TAKEN
from cacheworth.adapters.plan import Draft
from cacheworth.adapters.wire import Json
from cacheworth.model.adjustments import Option
from cacheworth.model.options import Tool


class ConverseControls(AnthropicControls):
    paths: ClassVar[Mapping[Option, str]] = {
        Option.TEMPERATURE: "inferenceConfig.temperature",
        Option.TOP_P: "inferenceConfig.topP",
        Option.MAX_TOKENS: "inferenceConfig.maxTokens",
        Option.TOOLS: "toolConfig.tools",
        Option.TOOL_CHOICE: "toolConfig.toolChoice",
        Option.RESPONSE_FORMAT: "outputConfig.textFormat",
        Option.REASONING: "outputConfig.effort",
        Option.THINKING: "additionalModelRequestFields.thinking",
    }

    def thinking(self, draft: Draft) -> None:
        if draft.vendor == "anthropic":
            super().thinking(draft)
            return
        draft.drop(Option.THINKING, "only Claude's thinking is mapped on Bedrock")
        if draft.capabilities.efforts == ():
            draft.drop(Option.REASONING, NOT_TAKEN)
        elif draft.options.thinking == "off":
            draft.overrule_reasoning()
        elif draft.options.reasoning:
            self._effort(draft)

    def tools(self, tools: tuple[Tool, ...]) -> list[Json]:
        return [
            {
                "toolSpec": {
                    "name": tool.name,
                    **({"description": tool.description} if tool.description else {}),
                    "inputSchema": {"json": tool.parameters},
                }
            }
            for tool in tools
        ]

    def tool_choice(self, choice: str) -> Any:
        return {"auto": {"auto": {}}, "required": {"any": {}}}.get(choice)

    def response_format(self, draft: Draft, schema: Json | None) -> Any:
        if schema is None:
            return None
        definition = {"name": "response", "schema": msgspec.json.encode(schema).decode()}
        return {"type": "json_schema", "structure": {"jsonSchema": definition}}
