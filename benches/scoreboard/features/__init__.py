"""Every public feature as a call on real data."""
