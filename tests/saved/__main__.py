import warnings

import taufit
from saved.kinds import FOLDER, save_all

warnings.simplefilter("ignore")
save_all(FOLDER / taufit.__version__)
