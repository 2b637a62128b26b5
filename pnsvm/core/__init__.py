"""The problem, its norms, the optimality certificate, and the types that solvers accept and return."""
