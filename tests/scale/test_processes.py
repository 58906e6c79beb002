"""Several devices and several processes."""

import re

import numpy as np
import pytest
from support import assert_close

pytestmark = pytest.mark.devices

WAIT = 900  # seconds, after which a process is taken to hang


def output_of(process):
    printed = process.communicate(timeout=WAIT)[0]
    assert process.returncode == 0, printed
    return printed


@pytest.mark.parametrize("module", ["sharded_rows", "shared_replicates"])
def test_on_four_devices(module, start):
    options = "-n", 0, "-q", "-p", "no:cacheprovider"
    printed = output_of(start("-m", "pytest", *options, f"tests/scale/{module}.py", devices=4))
    assert re.search(r"\d+ passed in", printed)


def test_two_processes_fit_as_one_does(start, pair):
    script = "examples/several_machines.py"
    alone, *together = map(output_of, [start(script, devices=1), *pair(script)])

    def figures(printed):
        vectors = re.findall(r": .*\[(.*)\]", printed[printed.index("Classes: low medium top") :])
        return np.array(" ".join(vectors).split(), float)

    def correct(printed):
        rows, share = re.search(r"read (\S+) rows.*own rows: (\S+)%", printed, re.DOTALL).groups()
        return int(rows.replace(",", "")) * np.array([1, float(share) / 100])

    assert len(figures(alone)) == 15
    assert [correct(printed)[0] for printed in together] == [42_000, 5001]
    for printed in together:
        assert_close(figures(printed), figures(alone), rtol=0, atol=2e-7)
    assert_close(sum(map(correct, together)), correct(alone), rtol=2e-3)


def test_what_two_processes_must_agree_on(pair):
    for process in pair("tests/scale/worker.py", "agree"):
        assert "all agreed" in output_of(process)


@pytest.mark.parametrize("victim", [0, 1])
def test_when_one_process_dies_the_other_fails(victim, pair):
    processes = pair("tests/scale/worker.py", "go_on")
    for process in processes:
        assert "fitted\n" in process.stdout
    processes[victim].kill()
    survivor = processes[1 - victim]
    printed = survivor.communicate(timeout=120)[0]
    assert survivor.returncode != 0
    assert re.search("Gloo|coordinat|heartbeat", printed), printed
