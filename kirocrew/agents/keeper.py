"""The parent of one agent. It ends the agent and all that the agent started, when it exits or the gateway lets go.

Run by path, as `keeper.py LIFELINE COMMAND...`. LIFELINE is a pipe whose other end only the gateway holds, so Stop,
close, shutdown and `kill -9` all look the same here: the pipe ends.
"""

import os
import select
import signal
import sys

MARK = "AGENT_PROCESS_TREE"
EXIT_SECONDS = 0.2
GRACE_SECONDS = 0.5
_PR_SET_CHILD_SUBREAPER = 36


def main(lifeline: int, command: list[str]) -> int:
    if sys.platform == "linux":
        import ctypes

        # A command that detaches itself becomes our child rather than init's, so it stays in the tree.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    os.set_inheritable(lifeline, False)
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGINT:
        signal.signal(number, lambda *_: None)

    mark = os.urandom(8).hex()
    agent = os.posix_spawnp(command[0], command, {**os.environ, MARK: mark}, setsigdef=[signal.SIGPIPE])
    os.closerange(0, 2)  # The gateway must see the agent's pipes end when the agent's own ends do.
    status = None
    while status is None and select.select([lifeline, signals], [], [])[0] == [signals]:
        if set(os.read(signals, 4096)) != {signal.SIGCHLD}:
            break
        status = _reap(agent)
    if status is None:  # The gateway lets go as soon as the agent's pipes end, a moment before its status is there.
        select.select([signals], [], [], EXIT_SECONDS)
        status = _reap(agent)
    # A killed launcher leaves the agent proper. Given time, it would see its command end and go on with the turn.
    if sys.platform != "linux" or _has_children():  # Looking for a tree costs several times what a start does.
        _end_tree(mark, gently=status is None or status >= 0)
    return 0 if status is None else status if status >= 0 else 128 - status


def _reap(agent: int) -> int | None:
    """Collects the children that have ended. The agent's exit status, if it was one of them."""
    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
        if ended[0] == agent:
            return os.waitstatus_to_exitcode(ended[1])
    return None


def _has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def _end_tree(mark: str, gently: bool) -> None:
    import contextlib
    import site

    site.main()  # It runs without `site` until now, which makes each start quicker and smaller.
    import psutil

    def tree() -> list[psutil.Process]:
        """Parents come before their children."""
        found = psutil.Process().children(recursive=True)
        if sys.platform != "linux":  # With no subreaper, only the mark in its environment gives away one that detached.
            found += [p for p in psutil.process_iter(["environ"]) if (p.info["environ"] or {}).get(MARK) == mark]
        return list(dict.fromkeys(found))

    # Each round takes in what was started during the one before. One that we may not signal outlasts them all.
    for number in [signal.SIGTERM] * gently + [signal.SIGKILL] * 5:
        if not (left := tree()):
            return
        for process in left:
            with contextlib.suppress(psutil.Error):
                process.send_signal(number)
        psutil.wait_procs(left, GRACE_SECONDS)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2:]))
