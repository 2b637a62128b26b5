"""The Pyomo model, its standard-form matrices, and its export."""
