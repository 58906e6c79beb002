"""Time the breast-cancer example as a fresh process, beside the same study in scikit-learn."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
OURS, PEER = HERE.parent / "examples/breast_cancer.py", HERE / "study_peer.py"
IMPORT = "import time, jax, optax; t = time.time(); import jmva; print(time.time() - t)"


def seconds(script, folder, **variables):
    start = time.perf_counter()
    environment = os.environ | variables
    subprocess.run(
        [sys.executable, script], cwd=folder, env=environment, check=True, capture_output=True
    )
    return time.perf_counter() - start


def main():
    imported = float(subprocess.check_output([sys.executable, "-c", IMPORT]))
    print(f"import jmva, after JAX and Optax: {imported:.3f} s")
    with tempfile.TemporaryDirectory() as folder:
        cache = {
            "JAX_COMPILATION_CACHE_DIR": folder,
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        }
        print(f"jmva, filling an empty cache: {seconds(OURS, folder, **cache):.1f} s")
        print(f"scikit-learn: {seconds(PEER, folder):.1f} s")
        print(f"jmva, with the cache: {seconds(OURS, folder, **cache):.1f} s")


if __name__ == "__main__":
    main()
