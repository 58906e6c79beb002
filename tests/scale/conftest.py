"""The number of devices is fixed when JAX starts, so these tests run in processes of their own."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def start():
    """Start Python with some virtual devices. Whatever is still running at the end is stopped."""
    started = []

    def start(*arguments, devices, **variables):
        environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            env=environment | {name: str(value) for name, value in variables.items()},
            cwd=Path(__file__).parents[2],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def pair(start):
    """Start a script twice as one job on loopback, with two devices each."""

    def pair(*arguments):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            job = {"COORDINATOR": f"127.0.0.1:{probe.getsockname()[1]}", "PROCESSES": 2}
        return [start(*arguments, devices=2, PROCESS=i, **job) for i in (0, 1)]

    return pair
