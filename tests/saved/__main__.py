import warnings
from importlib.metadata import version

from saved.kinds import FOLDER, save_all

warnings.simplefilter("ignore")
save_all(FOLDER / version("taufit"))
