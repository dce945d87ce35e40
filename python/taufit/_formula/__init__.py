"""From a formula and a data frame to columns of numbers, for any kind of model.

formulaic parses the formula, decides which factors lose a level, and supplies the splines and
contrasts. The columns are built here, so that numeric ones are not copied, missing values never
become zeros, and nothing is passed to ``eval``. This package needs the ``formula`` extra, and is
imported on first use.
"""

from taufit._base.extras import import_extra

import_extra("formulaic", "formula", "A formula")
