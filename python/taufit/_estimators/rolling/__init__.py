"""Rolling and expanding windows."""
