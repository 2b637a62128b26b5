"""Convert a Table of any format to a Dataset: assign roles and types to its columns, and parse their cells."""
