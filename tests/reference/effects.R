# Writes effects.csv, a simulated panel, and effects_sfn.csv, its fits by quantreg's rq.fit.sfn.
# Run from this folder: Rscript effects.R
library(quantreg)
set.seed(1)
n <- 400
firm <- sample(30, n, replace = TRUE, prob = runif(30, 0.2, 1))
year <- sample(6, n, replace = TRUE)
effect <- rnorm(30)[firm] + rnorm(6)[year]
data <- data.frame(firm, year, x1 = round(rnorm(n) + effect, 4), x2 = round(runif(n), 4))
data$y <- round(data$x1 - data$x2 + effect + (1 + data$x2) * rnorm(n), 4)
write.csv(data, "effects.csv", row.names = FALSE)

X <- model.matrix(~ x1 + x2 + factor(firm) + factor(year), data)
fits <- sapply(c(0.13, 0.5, 0.87), function(tau) {
  coef <- rq.fit.sfn(SparseM::as.matrix.csr(X), data$y, tau, control = list(small = 1e-10))$coef
  r <- data$y - X %*% coef
  c(tau = tau, loss = sum(r * (tau - (r < 0))), x1 = coef[2], x2 = coef[3])
})
write.csv(t(fits), "effects_sfn.csv", row.names = FALSE)
