"""What an idle gateway spends on cron jobs that are not due."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import psutil

from kirocrew.cli import connection
from kirocrew.home import Home

ZONES = "UTC", "Europe/Berlin", "America/New_York", "Asia/Tokyo"


def cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


def job(number: int) -> dict[str, object]:
    """Half are intervals and half expressions. None is due within a day."""
    month = (datetime.now(UTC).month + 5) % 12 + 1
    when = {"every": 86_400 + number} if number % 2 else {"cron": f"{number % 60} {number % 24} * {month} *"}
    return {"name": f"job {number}", "message": "Report", "timezone": ZONES[number // 2 % len(ZONES)], **when}


def measure(jobs: int, seconds: float) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder, "home"))
        command = [sys.executable, "-m", "kirocrew", "gateway", "--port", "0", "--no-open"]
        env = {**os.environ, "KIROCREW_HOME": str(home.path)}
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as gateway:
            try:
                assert gateway.stdout and gateway.stdout.readline().startswith(b"KIROCREW_READY")
                api, process = connection.running(home), psutil.Process(gateway.pid)
                assert api
                for number in range(jobs):
                    api.call("POST", "/api/crons", job(number))
                time.sleep(2)
                cpu, wakes = cpu_seconds(process), process.num_ctx_switches().voluntary
                time.sleep(seconds)
                return {
                    "cpu_ms": round((cpu_seconds(process) - cpu) * 1000),
                    "wake_ups": process.num_ctx_switches().voluntary - wakes,
                    "rss_mib": round(process.memory_info().rss / 2**20, 1),
                    "jobs": api.call("GET", "/api/status")["cron_jobs"],
                }
            finally:
                gateway.terminate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    print(json.dumps({"seconds": options.seconds, **measure(options.jobs, options.seconds)}))
