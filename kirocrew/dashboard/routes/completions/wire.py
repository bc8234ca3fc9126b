"""The part of OpenAI's format that the gateway speaks."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from kirocrew.dashboard.chat_api.slot_lifecycle import Name
from kirocrew.dashboard.chat_api.validators import Request
from kirocrew.errors import ApiError, Code


class ImageUrl(Struct):
    """Only a `data:` URL: the gateway fetches nothing."""

    url: str


class ContentPart(Struct):
    type: Literal["text", "image_url"]
    text: str | None = None
    image_url: ImageUrl | None = None


class ChatMessage(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[ContentPart] | None = None

    @property
    def parts(self) -> list[ContentPart]:
        return [ContentPart("text", self.content)] if isinstance(self.content, str) else self.content or []

    @property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.parts if part.text)


class StreamOptions(Struct):
    include_usage: bool | None = None


class CompletionRequest(Request):
    """`model` names an agent. With `slot`, the last message goes to that chat, which keeps its own history."""

    messages: Annotated[list[ChatMessage], Meta(min_length=1, max_length=5000)]
    model: Name = ""
    stream: bool = False
    stream_options: StreamOptions | None = None
    slot: Name = ""

    names_slot = "slot"
    makes_slot = True

    @classmethod
    def check(cls, fields: Mapping[str, Any]) -> None:
        """Hints such as `temperature` are passed over. What promises a shape of answer is refused."""
        honoured: dict[str, list[object]] = {
            "n": [1],
            "tool_choice": ["auto", "none"],
            "response_format": [{"type": "text"}],
        }
        for name, values in honoured.items():
            if fields.get(name) not in (None, *values):
                raise ApiError(Code.UNSUPPORTED_PARAMETER, name)


class Model(Struct, tag_field="object", tag="model"):
    id: str
    created: int
    owned_by: str


class Models(Struct, tag_field="object", tag="list"):
    data: list[Model]


class Usage(Struct):
    """As the agent reported them, else 0."""

    prompt_tokens: int
    completion_tokens: int
    total_tokens: int


class Said(Struct):
    role: Literal["assistant"] | UnsetType = UNSET
    content: str | UnsetType = UNSET


class Choice(Struct):
    message: Said
    index: int = 0
    finish_reason: Literal["stop"] = "stop"


class Completion(Struct, tag_field="object", tag="chat.completion"):
    id: str
    created: int
    model: str
    choices: list[Choice]
    usage: Usage


class ChunkChoice(Struct):
    delta: Said
    index: int = 0
    finish_reason: Literal["stop"] | None = None


class Chunk(Struct, tag_field="object", tag="chat.completion.chunk"):
    id: str
    created: int
    model: str
    choices: list[ChunkChoice]
    usage: Usage | None = None
