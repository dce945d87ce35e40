# Writes spline.csv beside this script: R quantreg's total-variation splines on the Engel data.
# Run `Rscript tests/reference/spline.R` from the repository's root.
# The stored numbers are from quantreg 6.1 on R 4.5.3.

suppressMessages(library(quantreg))
engel <- read.csv("python/taufit/datasets/engel.csv")
codes <- c(
  N = "", I = "increasing", D = "decreasing", V = "convex", C = "concave",
  VI = "increasing convex", CI = "increasing concave"
)
at <- data.frame(income = c(500, 1000, 2000))

# A row for each fit: its objective, from the fitted values, and three predictions.
lines <- "tau,penalty,shape,objective,at500,at1000,at2000"
for (tau in c(0.1, 0.5, 0.83)) for (lambda in c(30, 700)) for (code in names(codes)) {
  fit <- rqss(foodexp ~ qss(income, lambda = lambda, constraint = code), tau = tau, data = engel)
  knots <- sort(unique(engel$income))
  values <- fit$coef[1] + c(0, fit$coef[-1])
  residuals <- engel$foodexp - values[match(engel$income, knots)]
  variation <- sum(abs(diff(diff(values) / diff(knots))))
  objective <- sum(residuals * (tau - (residuals < 0))) + lambda / 2 * variation
  numbers <- paste(sprintf("%.12g", c(objective, predict(fit, at))), collapse = ",")
  lines <- c(lines, paste(tau, lambda, codes[code], numbers, sep = ","))
}
writeLines(lines, "tests/reference/spline.csv")
