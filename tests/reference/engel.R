# Writes engel.csv beside this script: R quantreg's fits of the Engel data, which the tests compare
# with. Run `Rscript tests/reference/engel.R` from the repository's root.
# The stored numbers are from quantreg 6.1 on R 4.5.3.

suppressMessages(library(quantreg))
engel <- read.csv("python/taufit/datasets/engel.csv")

fit_one <- function(tau, weighted, intercept) {
  w <- if (weighted) 1000 / engel$income else rep(1, nrow(engel))
  model <- if (intercept) foodexp ~ income else foodexp ~ income - 1
  fit <- rq(model, tau = tau, data = engel, weights = w, method = "br")
  b <- c(if (!intercept) 0, unname(coef(fit)))
  r <- engel$foodexp - b[1] - b[2] * engel$income
  loss <- sum(w * r * (tau - (r < 0)))
  sprintf("%g,%d,%d,%.17g,%.17g,%.17g", tau, weighted, intercept, b[1], b[2], loss)
}

grid <- expand.grid(
  tau = c(0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99),
  weighted = c(FALSE, TRUE),
  intercept = c(TRUE, FALSE)
)
lines <- mapply(fit_one, grid$tau, grid$weighted, grid$intercept)
writeLines(c("tau,weighted,fit_intercept,intercept,slope,loss", lines), "tests/reference/engel.csv")
