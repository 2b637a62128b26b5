"""The loops that Numba compiles. Importing any of them imports Numba, so callers do that only when they need it."""
