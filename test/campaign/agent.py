"""An ACP agent that starts in a few milliseconds and behaves at random: `agent.py LOG SEED`.

It streams, asks for approval, starts detached commands, fails, exits and waits for ever. Each prompt is appended to
LOG, with the time at which the agent became free to be sent it.
"""

import json
import os
import random
import select
import sys
import time

ENDINGS = {"finish": 14, "wait": 2, "fail": 1, "exit": 1}
KEPT_CHARACTERS = 6000  # Of a prompt's end, which holds its context and its message. The rest is a replay.


class Cancelled(Exception):
    pass


class Agent:
    def __init__(self, log, seed):
        self.log, self.seed = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT), seed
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
        os.write(self.log, json.dumps(entry | {"text": prompt[-KEPT_CHARACTERS:]}).encode() + b"\n")
        dice = random.Random(self.seed + prompt)
        for number in range(dice.randint(1, 6)):
            self.update(sessionUpdate="agent_message_chunk", content={"type": "text", "text": f"word{number} "})
            self.receive(dice.uniform(0, 0.02))
        if dice.random() < 0.5:
            self.run_command(ask=dice.random() < 0.5)
        ending = dice.choices(list(ENDINGS), ENDINGS.values())[0]
        while ending == "wait":
            self.receive()
        if ending == "exit":
            sys.exit(1)
        if ending == "fail":
            return {"error": {"code": -32603, "message": "Something odd."}}
        return {"result": {"stopReason": "end_turn"}}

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
