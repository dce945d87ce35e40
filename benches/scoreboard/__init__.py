"""Time taufit beside its peers. Run ``python -m benches.scoreboard --help``."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
