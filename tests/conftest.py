import gc
import itertools
import os
import tempfile
from pathlib import Path

import jax
import matplotlib
import pytest
from hypothesis import settings

import jmva

# Most of the suite's time is compilation, which these halve. `XLA_FLAGS= pytest` turns them off.
QUICK = "--xla_backend_optimization_level=0 --xla_cpu_parallel_codegen_split_count=1"
if jax.__version_info__ < (0, 11):
    QUICK += " --xla_cpu_use_fusion_emitters=false"
os.environ.setdefault("XLA_FLAGS", QUICK)
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # for the workers, which have a core each
# The workers share their programs through a folder that lasts as long as the run.
if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
    PROGRAMS = tempfile.TemporaryDirectory()
    os.environ["JAX_COMPILATION_CACHE_DIR"] = PROGRAMS.name
jax.config.update("jax_compilation_cache_dir", os.environ["JAX_COMPILATION_CACHE_DIR"])
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.03)
jax.config.update("jax_traceback_in_locations_limit", 0)
gc.set_threshold(50_000, 50, 100)  # tracing makes millions of objects, and few cycles
jax.config.update("jax_numpy_rank_promotion", "raise")
matplotlib.use("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
MAPS, FINISHED = Path("/proc/self/maps"), itertools.count()


def pytest_runtest_teardown():
    # A program holds hundreds of memory maps, and XLA crashes at Linux's usual limit of 65,530.
    if next(FINISHED) % 8 == 0 and MAPS.exists() and MAPS.read_bytes().count(b"\n") > 50_000:
        jax.clear_caches()
        gc.unfreeze()
        gc.collect()
    gc.collect(1)
    gc.freeze()  # or each full collection would search all that JAX has cached so far


@pytest.fixture
def iris():
    return jmva.datasets.iris()


@pytest.fixture
def cancer():
    return jmva.datasets.breast_cancer()


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


@pytest.fixture
def compilations():
    """A list that grows by one for each program that is compiled."""
    events = []

    def record(event, duration, **_):
        if event.endswith("backend_compile_duration"):
            events.append(event)

    jax.monitoring.register_event_duration_secs_listener(record)
    yield events
    jax.monitoring.unregister_event_duration_listener(record)
