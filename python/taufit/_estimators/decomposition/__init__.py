"""The decomposition of a gap between two groups into composition and structure."""
