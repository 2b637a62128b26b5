"""Locates the solver's executable."""

import shutil
import subprocess
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pnsvm

VERSION_TIMEOUT_SECONDS = 30  # prevents a broken executable from blocking backend discovery


def find_executable(variant: str) -> str:
    """Return the path of POUNCE or Ipopt. Raise BackendError if `variant` is unknown or not installed."""
    if variant in ("", "pounce"):  # search the package, because an inactive virtual environment is not on PATH
        package = find_spec("pounce")
        path = package and shutil.which("pounce", path=Path(str(package.origin)).parent / "bin")
        install_command = "pip install pounce-solver"
    elif variant == "ipopt":
        path = shutil.which("ipopt")
        install_command = "conda install -c conda-forge ipopt"
    else:
        raise pnsvm.BackendError(f"it runs pounce or ipopt. For other solvers, use pyomo:{variant}.")
    if not path:
        raise pnsvm.BackendError(f"the program {variant or 'pounce'} is not installed. Run: {install_command}")
    return path


@cache
def get_ipopt_version(executable: str) -> str:
    """Return the first two words of the version banner, such as "Ipopt 3.14.19"."""
    process = subprocess.run(
        [executable, "--version"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=VERSION_TIMEOUT_SECONDS,
    )
    return " ".join(process.stdout.split()[:2])
