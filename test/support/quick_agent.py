"""An ACP agent that starts in a few milliseconds, for tests that start very many, and the handle that steers it."""

import json
import os
import random
import select
import sys
import time
from pathlib import Path

KEPT_CHARACTERS = 6000  # Of a prompt's end, which holds its context and its message. The rest is a replay.


class QuickAgent:
    """Takes a `Script`'s place. Every prompt gets the steps of the last `will` or, with a seed, random ones."""

    def __init__(self, folder, seed=None):
        self.folder, self.env = folder, {}
        self.command = [sys.executable, "-IS", __file__, str(folder), *([seed] if seed else [])]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "prompts.jsonl").touch()
        self.will(["say", "ok "])

    def will(self, *steps):
        (self.folder / "draft.json").write_text(json.dumps(steps))
        (self.folder / "draft.json").rename(self.folder / "steps.json")

    @property
    def log(self):
        """Each prompt with its folder, its time, and the time at which the agent became free to be sent it."""
        return [json.loads(line) for line in (self.folder / "prompts.jsonl").read_text().split("\n")[:-1]]

    @property
    def prompts(self):
        return [entry["text"] for entry in self.log]


class Cancelled(Exception):
    pass


class Agent:
    def __init__(self, folder, seed=None):
        self.folder, self.seed = Path(folder), seed
        self.log = os.open(self.folder / "prompts.jsonl", os.O_WRONLY | os.O_APPEND)
        self.unread = b""
        self.free_since = 0.0

    def serve(self):
        while True:
            request = self.receive()
            if "id" not in request or "method" not in request:
                continue
            answer = {"result": {"sessionId": "only"}}
            if request["method"] == "initialize":
                answer = {"result": {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}}
            elif request["method"] == "session/prompt":
                try:
                    answer = self.work(request["params"]["prompt"][0]["text"])
                except Cancelled:
                    answer = {"result": {"stopReason": "cancelled"}}
            self.free_since = time.time()
            self.send(id=request["id"], **answer)

    def work(self, prompt):
        entry = {"folder": os.environ["PWD"], "free_since": self.free_since, "at": time.time()}
        steps = self.steps(prompt)  # Before the log, so that a test which has seen the prompt may change them.
        os.write(self.log, json.dumps(entry | {"text": prompt[-KEPT_CHARACTERS:]}).encode() + b"\n")
        for name, *arguments in steps:
            if answer := getattr(self, name)(*arguments):
                return answer
        return {"result": {"stopReason": "end_turn"}}

    def steps(self, prompt):
        """Each is a method's name and its arguments."""
        if self.seed is None:
            return json.loads((self.folder / "steps.json").read_text())
        dice = random.Random(self.seed + prompt)
        words = [["say", f"word{number} ", dice.uniform(0, 0.02)] for number in range(dice.randint(1, 6))]
        commands = [["run_command", dice.random() < 0.5]] * (dice.random() < 0.5)
        return words + commands + dice.choices([[], [["wait"]], [["fail", "unknown"]], [["exit"]]], [14, 2, 1, 1])[0]

    def say(self, text, seconds=0):
        self.update(sessionUpdate="agent_message_chunk", content={"type": "text", "text": text})
        self.receive(seconds)

    def wait(self):
        while True:
            self.receive()

    def hang(self):
        """Deaf to a cancel too."""
        time.sleep(900)

    def fail(self, kind, retry_after=None):
        data = {"failureKind": kind, "retryAfter": retry_after}
        return {"error": {"code": -32603, "message": f"A {kind} failure.", "data": data}}

    def exit(self):
        sys.exit(1)

    def write(self, text, times=1, descriptor=1):
        """Bytes, as Latin-1, past the protocol."""
        for _ in range(times):
            os.write(descriptor, text.encode("latin-1"))

    def run_command(self, ask):
        call = {"toolCallId": os.urandom(4).hex(), "title": "sleep", "kind": "execute"}
        self.update(sessionUpdate="tool_call", status="pending", **call)
        if ask:
            options = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_once", "reject_once")]
            params = {"sessionId": "only", "toolCall": call, "options": options}
            self.send(id="ask", method="session/request_permission", params=params)
            while self.receive().get("id") != "ask":
                pass
        # Its parent exits at once, and it keeps neither the process group nor the environment.
        os.waitpid(os.posix_spawn("/bin/sh", ["sh", "-c", "sleep 900 <&- >&- 2>&- &"], {}, setsid=True), 0)
        self.update(sessionUpdate="tool_call_update", status="completed", **call)

    def update(self, **update):
        self.send(method="session/update", params={"sessionId": "only", "update": update})

    def send(self, **message):
        os.write(1, json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def receive(self, seconds=None):
        while b"\n" not in self.unread:
            if not select.select([0], [], [], seconds)[0]:
                return {}
            if not (chunk := os.read(0, 2**16)):
                time.sleep(900)  # An agent that left by itself would prove nothing about the gateway.
            self.unread += chunk
        line, _, self.unread = self.unread.partition(b"\n")
        message = json.loads(line)
        if message.get("method") == "session/cancel":
            raise Cancelled
        return message


if __name__ == "__main__":
    Agent(*sys.argv[1:]).serve()
