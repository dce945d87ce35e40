"""Write reliability.json with model-diagnostics: python tests/reference/reliability_numbers.py"""

import json
from pathlib import Path

import numpy as np
from model_diagnostics.scoring import PinballLoss, SquaredError, decompose

rng, cases = np.random.default_rng(0), []
for tau, binary, weighted in [(None, True, False), (None, False, True), (0.8, False, False)]:
    forecast = rng.random(80).round(2)
    y = rng.random(80) < forecast**2 if binary else (forecast + rng.normal(size=80) / 3).round(3)
    weights = rng.integers(1, 5, 80) if weighted else None
    score = SquaredError() if tau is None else PinballLoss(level=tau)
    [parts] = decompose(1.0 * y, forecast, weights, scoring_function=score).to_dicts()
    given = {"y": y.tolist(), "forecast": forecast.tolist(), "tau": tau}
    cases.append(
        {"given": given | {"weights": weights.tolist() if weighted else None}, "parts": parts}
    )
Path(__file__).with_name("reliability.json").write_text(json.dumps(cases) + "\n")
