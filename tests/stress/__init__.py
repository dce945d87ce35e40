"""The stress run: see docs/stress.md."""
