"""Dual coordinate descent at p = 2, for ν-SVMs or C-SVMs that share their rows."""
