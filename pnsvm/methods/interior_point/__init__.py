"""The interior-point method, which solves small problems and polishes the solutions of the other methods."""
