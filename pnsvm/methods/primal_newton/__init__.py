"""Newton's method on the Huber-smoothed primal, for data with many more rows than columns."""
