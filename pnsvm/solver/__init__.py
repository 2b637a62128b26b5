"""From a problem to a certified result: `solve`, batches, the range of ν, paths and the C-SVM."""
