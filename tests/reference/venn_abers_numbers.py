"""Write venn_abers.json, the numbers of the package venn-abers 1.5.4. Run it as a script."""

import json
from pathlib import Path

import numpy as np
from venn_abers import VennAbers


def both_classes(scores):
    return np.column_stack([1 - scores, scores])


rng = np.random.default_rng(0)
SCORES = {
    "uniform": rng.random(200).round(6),
    "tied": rng.random(200).round(1),
    "skewed": (rng.random(400) ** 5).round(6),
}
cases = {}
for name, scores in SCORES.items():
    labels = (rng.random(len(scores)) < scores).astype(int)
    new = np.r_[0, 1, scores.min(), scores.max(), scores[:20], rng.random(20).round(3)]
    peer = VennAbers()
    peer.fit(both_classes(scores), labels)
    probabilities, interval = peer.predict_proba(both_classes(new))
    case = {"scores": scores, "labels": labels, "new": new, "probability": probabilities[:, 1]}
    case |= {"p0": interval[:, 0], "p1": interval[:, 1]}
    cases[name] = {key: values.tolist() for key, values in case.items()}
Path(__file__).with_name("venn_abers.json").write_text(json.dumps(cases) + "\n")
