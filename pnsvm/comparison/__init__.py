"""Comparing backends: isolated runs, suites, and their reports."""
