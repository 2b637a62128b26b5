import sys

from pnsvm.cli import program

sys.exit(program())
