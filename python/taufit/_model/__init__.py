"""A model: frozen coefficients and names. It predicts and saves, and holds no rows."""
