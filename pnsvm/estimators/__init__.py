"""Classifiers: one fit function, under both the scikit-learn estimators and `fit_model`; and the model file."""
