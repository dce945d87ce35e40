"""Linear quantile regression: plain, penalised, constrained, or with fixed effects."""
