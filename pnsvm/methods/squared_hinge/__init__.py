"""An approximate squared-hinge fit, which gives a w from which to estimate the range of ν and to warm-start."""
