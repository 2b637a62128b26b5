"""ν-regression, as a short sequence of ν-SVM problems."""
