"""Kernel functions, their products in blocks, and the certificate of a problem in their feature space."""
