"""Write clusters.json beside this script: pyfixest's clustered errors, for the tests.

Run `python tests/reference/clusters.py`. The stored numbers are from pyfixest 0.60.0.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyfixest

HERE = Path(__file__).parent
ENGEL = HERE.parent.parent / "python/taufit/datasets/engel.csv"
SETS = {
    "engel": pd.read_csv(ENGEL)[["foodexp", "income"]],
    "barro": pd.read_csv(HERE / "barro.csv"),
}
CLUSTERS = 40

warnings.simplefilter("ignore", FutureWarning)
lines = []
for name, frame in SETS.items():
    frame.columns = ["y", *(f"x{j}" for j in range(frame.shape[1] - 1))]
    formula = f"y ~ {' + '.join(frame.columns[1:])}"
    frame["group"] = np.arange(len(frame)) % CLUSTERS
    for tau in (0.25, 0.5, 0.8):
        # Its interior point must come close enough for the rows on the fit to count as on it.
        fit = pyfixest.quantreg(formula, frame, vcov={"CRV1": "group"}, quantile=tau, tol=1e-12)
        table = [*fit.coef(), *fit.se(), *fit.pvalue()]
        lines.append(f'"{name} {tau}": {json.dumps([float(f"{x:.11g}") for x in table])}')
(HERE / "clusters.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
