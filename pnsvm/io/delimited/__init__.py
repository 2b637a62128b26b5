"""Delimited text such as CSV: detect the delimiter, locate the table, and parse its cells."""
