"""The wire formats of the mock model. Each object renders one reply, as events or whole."""

import json
import uuid

from support.model_steps import Call, Thought


def event(data, named=True):
    name = f"event: {data['type']}\n" if named else ""
    return f"{name}data: {json.dumps(data)}\n\n"


def arguments_of(call):
    return call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def text_of(content):
    if isinstance(content, list):
        return "\n".join(block["text"] for block in content if "text" in block)
    return content or ""


class OpenAIFailures:
    FAILURES = {
        "server": (500, "server_error", None, "The server had an error while processing your request."),
        "overloaded": (529, "server_error", None, "The engine is currently overloaded, please try again later."),
        "throttled": (429, "requests", "rate_limit_exceeded", "Rate limit reached for requests."),
        "auth": (401, "invalid_request_error", "invalid_api_key", "Incorrect API key provided."),
        "unknown_model": (
            404,
            "invalid_request_error",
            "model_not_found",
            "The model does not exist or you do not have access to it.",
        ),
        "overflow": (
            400,
            "invalid_request_error",
            "context_length_exceeded",
            "This model's maximum context length is 128000 tokens. However, your messages resulted in 130000 tokens.",
        ),
        "quota": (
            429,
            "insufficient_quota",
            "insufficient_quota",
            "You exceeded your current quota, please check your plan and billing details.",
        ),
    }

    def failure(self, step):
        status, kind, code, message = self.FAILURES[step.kind]
        return status, {"error": {"message": step.message or message, "type": kind, "param": None, "code": code}}


class Chat(OpenAIFailures):
    """OpenAI chat completions."""

    def __init__(self, model):
        self.head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": 1, "model": model}
        self.message = {"role": "assistant", "content": ""}

    @staticmethod
    def inputs(body):
        for message in body["messages"]:
            yield message["role"], text_of(message.get("content"))

    def chunk(self, choices, **more):
        return event({**self.head, "object": "chat.completion.chunk", "choices": choices, **more}, named=False)

    def delta(self, finish_reason=None, **delta):
        return self.chunk([{"index": 0, "delta": delta, "finish_reason": finish_reason}])

    def start(self):
        return self.delta(role="assistant", content="")

    def add(self, step):
        if isinstance(step, Call):
            calls = self.message.setdefault("tool_calls", [])
            index, arguments = len(calls) if step.index is None else step.index, arguments_of(step)
            calls.append({"id": step.id, "type": "function", "function": {"name": step.name, "arguments": arguments}})
            pieces = [{**calls[-1], "function": {"name": step.name, "arguments": ""}}]
            pieces += [{"function": {"arguments": half}} for half in halves(arguments)]
            return "".join(self.delta(tool_calls=[{"index": index, **piece}]) for piece in pieces)
        name, text = ("reasoning_content", step.text) if isinstance(step, Thought) else ("content", step)
        self.message[name] = self.message.get(name, "") + text
        return self.delta(**{name: text})

    def whole(self, finish):
        usual = "tool_calls" if "tool_calls" in self.message else "stop"
        reason = {"stop": usual, "length": "length", "refusal": "content_filter"}[finish.reason]
        usage = {
            "prompt_tokens": finish.input_tokens,
            "completion_tokens": finish.output_tokens,
            "total_tokens": finish.input_tokens + finish.output_tokens,
        }
        choice = {"index": 0, "message": self.message, "finish_reason": reason}
        return {**self.head, "object": "chat.completion", "choices": [choice], "usage": usage}

    def end(self, finish):
        whole = self.whole(finish)
        last = self.delta(whole["choices"][0]["finish_reason"])
        return last + self.chunk([], usage=whole["usage"]) + "data: [DONE]\n\n"

    def failure_event(self, step):
        return event(self.failure(step)[1], named=False)


class Messages:
    """Anthropic messages."""

    FAILURES = {
        "server": (500, "api_error", "Internal server error"),
        "overloaded": (529, "overloaded_error", "Overloaded"),
        "throttled": (429, "rate_limit_error", "This request would exceed your organization's rate limit."),
        "auth": (401, "authentication_error", "invalid x-api-key"),
        "unknown_model": (404, "not_found_error", "model: mock"),
        "overflow": (400, "invalid_request_error", "prompt is too long: 210000 tokens > 200000 maximum"),
        "quota": (400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API."),
    }

    def __init__(self, model):
        self.head = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": model}
        self.blocks = []

    @staticmethod
    def inputs(body):
        for message in body["messages"]:
            content = message["content"]
            for block in content if isinstance(content, list) else []:
                if block["type"] == "tool_result":
                    yield "tool", text_of(block.get("content"))
            if text_of(content) or message["role"] != "user":
                yield message["role"], text_of(content)

    def block_event(self, name, **fields):
        return event({"type": f"content_block_{name}", "index": len(self.blocks) - 1, **fields})

    def close_block(self):
        if not self.blocks:
            return ""
        signed = self.blocks[-1]["type"] == "thinking"
        signature = self.block_event("delta", delta={"type": "signature_delta", "signature": "signed"})
        return (signature if signed else "") + self.block_event("stop")

    def open_block(self, block):
        closing = self.close_block()
        self.blocks.append(block)
        return closing + self.block_event("start", content_block=block)

    def start(self):
        empty = {"content": [], "stop_reason": None, "usage": {"input_tokens": 100, "output_tokens": 1}}
        return event({"type": "message_start", "message": self.head | empty})

    def add(self, step):
        if isinstance(step, Call):
            events = self.open_block({"type": "tool_use", "id": step.id, "name": step.name, "input": {}})
            self.blocks[-1]["input"] = step.arguments
            for half in halves(arguments_of(step)):
                events += self.block_event("delta", delta={"type": "input_json_delta", "partial_json": half})
            return events
        kind, text = ("thinking", step.text) if isinstance(step, Thought) else ("text", step)
        events = ""
        if not self.blocks or self.blocks[-1]["type"] != kind:
            events = self.open_block({"type": kind, kind: ""} | ({"signature": ""} if kind == "thinking" else {}))
        self.blocks[-1][kind] += text
        return events + self.block_event("delta", delta={"type": f"{kind}_delta", kind: text})

    def whole(self, finish):
        usual = "tool_use" if any(block["type"] == "tool_use" for block in self.blocks) else "end_turn"
        reason = {"stop": usual, "length": "max_tokens", "refusal": "refusal"}[finish.reason]
        usage = {"input_tokens": finish.input_tokens, "output_tokens": finish.output_tokens}
        return {**self.head, "content": self.blocks, "stop_reason": reason, "stop_sequence": None, "usage": usage}

    def end(self, finish):
        whole = self.whole(finish)
        delta = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        last = event({"type": "message_delta", "delta": delta, "usage": whole["usage"]})
        return self.close_block() + last + event({"type": "message_stop"})

    def failure(self, step):
        status, kind, message = self.FAILURES[step.kind]
        return status, {"type": "error", "error": {"type": kind, "message": step.message or message}}

    def failure_event(self, step):
        return event(self.failure(step)[1])


class Responses(OpenAIFailures):
    """OpenAI Responses."""

    def __init__(self, model):
        self.head = {"id": f"resp_{uuid.uuid4().hex}", "object": "response", "created_at": 1, "model": model}
        self.items = []
        self.sent = 0

    @staticmethod
    def inputs(body):
        items = body["input"]
        for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
            if "output" in item:
                yield "tool", text_of(item["output"])
            else:
                yield item.get("role", "assistant"), text_of(item.get("content"))

    def event(self, name, **fields):
        self.sent += 1
        return event({"type": f"response.{name}", "sequence_number": self.sent, **fields})

    def item_event(self, name, **fields):
        return self.event(name, output_index=len(self.items) - 1, item_id=self.items[-1]["id"], **fields)

    def close_item(self):
        return self.item_event("output_item.done", item=self.items[-1]) if self.items else ""

    def open_item(self, **item):
        closing = self.close_item()
        self.items.append({"id": f"item_{uuid.uuid4().hex}", **item})
        return closing + self.item_event("output_item.added", item=self.items[-1])

    def start(self):
        return self.event("created", response={**self.head, "status": "in_progress", "output": []})

    def add(self, step):
        last = self.items[-1]["type"] if self.items else None
        if isinstance(step, Call):
            events = self.open_item(type="function_call", call_id=step.id, name=step.name, arguments="")
            self.items[-1]["arguments"] = arguments_of(step)
            return events + self.item_event("function_call_arguments.delta", delta=arguments_of(step))
        if isinstance(step, Thought):
            events = self.open_item(type="reasoning", summary=[])
            self.items[-1]["summary"].append({"type": "summary_text", "text": step.text})
            return events + self.item_event("reasoning_summary_text.delta", summary_index=0, delta=step.text)
        events = ""
        if last != "message":
            events = self.open_item(type="message", role="assistant", content=[])
            part = {"type": "output_text", "text": "", "annotations": []}
            self.items[-1]["content"].append(part)
            events += self.item_event("content_part.added", content_index=0, part=part)
        self.items[-1]["content"][0]["text"] += step
        return events + self.item_event("output_text.delta", content_index=0, delta=step)

    def whole(self, finish):
        usage = {
            "input_tokens": finish.input_tokens,
            "output_tokens": finish.output_tokens,
            "total_tokens": finish.input_tokens + finish.output_tokens,
        }
        reason = {"length": "max_output_tokens", "refusal": "content_filter"}.get(finish.reason)
        ending = {"status": "incomplete", "incomplete_details": {"reason": reason}} if reason else {}
        return {**self.head, "status": "completed", "output": self.items, "usage": usage, **ending}

    def end(self, finish):
        whole = self.whole(finish)
        return self.close_item() + self.event(whole["status"], response=whole)

    def failure_event(self, step):
        return self.event("failed", response={**self.head, "status": "failed", **self.failure(step)[1]})


class Gemini:
    """Google's generateContent."""

    FAILURES = {
        "server": (500, "INTERNAL", "An internal error has occurred."),
        "overloaded": (503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
        "throttled": (429, "RESOURCE_EXHAUSTED", "Resource has been exhausted (e.g. check quota)."),
        "auth": (401, "UNAUTHENTICATED", "Request had invalid authentication credentials."),
        "unknown_model": (404, "NOT_FOUND", "models/mock is not found for API version v1beta."),
        "overflow": (
            400,
            "INVALID_ARGUMENT",
            "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
        ),
        "quota": (429, "RESOURCE_EXHAUSTED", "You have exhausted your daily quota on this model."),
    }

    def __init__(self, _):
        self.parts = []

    @staticmethod
    def inputs(body):
        for content in body["contents"]:
            for part in content["parts"]:
                if "functionResponse" in part:
                    yield "tool", json.dumps(part["functionResponse"]["response"])
            if text_of(content["parts"]) or content["role"] != "user":
                yield content["role"].replace("model", "assistant"), text_of(content["parts"])

    @staticmethod
    def candidate(parts, **more):
        return {"candidates": [{"content": {"role": "model", "parts": parts}, **more}]}

    def start(self):
        return ""

    def add(self, step):
        if isinstance(step, Call):
            self.parts.append({"functionCall": {"name": step.name, "args": step.arguments}})
        else:
            self.parts.append({"text": step.text, "thought": True} if isinstance(step, Thought) else {"text": step})
        return event(self.candidate(self.parts[-1:]), named=False)

    def whole(self, finish):
        reason = {"stop": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}[finish.reason]
        usage = {
            "promptTokenCount": finish.input_tokens,
            "candidatesTokenCount": finish.output_tokens,
            "totalTokenCount": finish.input_tokens + finish.output_tokens,
        }
        return self.candidate(self.parts, finishReason=reason) | {"usageMetadata": usage}

    def end(self, finish):
        self.parts = []
        return event(self.whole(finish), named=False)

    def failure(self, step):
        code, status, message = self.FAILURES[step.kind]
        return code, {"error": {"code": code, "status": status, "message": step.message or message}}

    def failure_event(self, step):
        return event(self.failure(step)[1], named=False)
