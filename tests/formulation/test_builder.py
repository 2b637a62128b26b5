"""Construction of the Pyomo model."""


def test_interrupted_build_prints_nothing(site):
    script = """
import pnsvm
def interrupt():
    raise KeyboardInterrupt
pnsvm.build_model(pnsvm.Problem([[1], [2]], [0, 1]), checkpoint=interrupt)
"""
    with site.start("-c", script) as process:
        stdout, stderr = process.communicate(timeout=60)
    assert (stdout, stderr.splitlines()[-1]) == ("", "KeyboardInterrupt")
