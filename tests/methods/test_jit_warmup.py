"""Time limits and comparisons rely on the warm-up to load all compiled code."""

import subprocess
import sys

SCRIPT = """
import numpy as np, scipy.sparse as sp, pnsvm
from pnsvm.core.jit import OptionalCache
from pnsvm.methods.jit_warmup import load_kernels

load_kernels()
OptionalCache.load_overload = lambda cache, *arguments: exit(f"loaded after the warm-up: {cache}")
generator = np.random.default_rng(0)
for X in (generator.normal(size=(1000, 30)), sp.random_array((400, 3000), density=0.02, format="csr", rng=generator)):
    for p in (1, 2, np.inf):
        pnsvm.NuSVMClassifier(p=p).fit(X, X @ generator.normal(size=X.shape[1]) > 0)
"""


def test_linear_fits_load_no_compiled_code_after_the_warm_up():
    process = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=False)
    assert (process.returncode, process.stderr) == (0, "")
