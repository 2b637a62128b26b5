"""Newton's method on the dual, for dense data with many more columns than rows."""
