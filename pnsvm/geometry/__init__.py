"""The paper's geometry: distances, reduced hulls and their faces, and the angles that the theorems bound."""

from pnsvm.geometry.angles import Cosines, angle_bound, cosines
from pnsvm.geometry.hulls import Contact, contact, hull_outline
from pnsvm.geometry.hyperplanes import nearest_point, p_distance, weights_from_point
from pnsvm.geometry.plotting import plot_classifier

__all__ = [
    "Contact",
    "Cosines",
    "angle_bound",
    "contact",
    "cosines",
    "hull_outline",
    "nearest_point",
    "p_distance",
    "plot_classifier",
    "weights_from_point",
]
