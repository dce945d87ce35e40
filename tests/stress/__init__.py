"""The stress run: see docs/internals/stress.md."""
