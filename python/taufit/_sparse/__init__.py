"""Fixed effects and sparse designs."""
