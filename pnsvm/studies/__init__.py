"""The paper's experiments. Each returns a `Study`: a finding, its figures and its table."""

from pnsvm.studies.angle_bounds import angles, angles_on_data, tight_hulls
from pnsvm.studies.computational_load import load
from pnsvm.studies.learning_curves import learning
from pnsvm.studies.norm_balls import geometry
from pnsvm.studies.study import Study

__all__ = ["Study", "angles", "angles_on_data", "geometry", "learning", "load", "tight_hulls"]
