"""The numerical methods of the `native` backend. `selection.py` has their table, and docs/methods.md explains them."""

SCALE_SLACK = 12  # the methods have no absolute tolerances, so data within 2^±12 of unit scale need not be rescaled
