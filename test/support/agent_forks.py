"""Starts the scripted agent in milliseconds, as a fork of a process that has already imported the ACP SDK.

`agent_forks.py serve SOCKET` is that process. `agent_forks.py agent SOCKET` is the command that the gateway runs: it
hands its pipes to a fork, starts the fork's commands in its own process tree, and lives exactly as long as the fork.
"""

import marshal
import os
import socket
import sys


def detached_sleeper():
    """Starts a child that neither the process group nor the environment gives away."""
    quiet = [(os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_RDWR, 0) for number in range(3)]
    return os.posix_spawn("/bin/sleep", ["sleep", "600"], {}, file_actions=quiet, setsid=True)


def agent(path):
    line = socket.socket(socket.AF_UNIX)
    line.connect(path)
    socket.send_fds(line, [b"!"], [0, 1, 2])
    line.sendall(marshal.dumps((os.getpid(), os.getcwd(), dict(os.environ))))  # noqa: PTH109 - pathlib is slow to import
    os.closerange(0, 2)
    while (request := line.recv(16)) == b"spawn":
        line.sendall(b"%d" % detached_sleeper())
    os._exit(int(request or 1))


def serve(path):
    import select
    import signal

    import scripted_agent

    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.create_server(path, family=socket.AF_UNIX, backlog=128) as server:
        print(flush=True)
        while sys.stdin not in select.select([server, sys.stdin], [], [])[0]:
            with server.accept()[0] as line:
                if os.fork() == 0:
                    try:
                        _be(scripted_agent, line)
                    finally:
                        os._exit(0)


def _be(scripted_agent, line):
    import queue
    import threading

    for number, descriptor in enumerate(socket.recv_fds(line, 1, 3)[1]):
        os.dup2(descriptor, number)
        os.close(descriptor)
    pid, folder, environment = marshal.load(line.makefile("rb"))
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    pids = queue.SimpleQueue()

    def listen():
        try:
            while answer := line.recv(16):
                pids.put(int(answer))
        finally:
            os._exit(0)

    def spawn():
        line.sendall(b"spawn")
        return pids.get()

    def leave(status):
        line.sendall(b"%d" % status)
        threading.Event().wait()  # `listen` ends it: as with a real agent, the pipes must not end before the status.

    threading.Thread(target=listen, daemon=True).start()
    scripted_agent.run(pid, spawn, leave)


if __name__ == "__main__":
    {"agent": agent, "serve": serve}[sys.argv[1]](sys.argv[2])
