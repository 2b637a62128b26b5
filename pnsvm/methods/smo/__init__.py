"""Sequential minimal optimization for kernel problems, on working sets whose Gram matrix fits in the cache."""
