"""Solver-independent reductions: smaller or better-scaled problems whose solutions map back to the original."""
