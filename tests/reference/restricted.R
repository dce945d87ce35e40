# Writes restricted.csv beside this script: R quantreg's lasso and constrained fits of barro.csv.
# Run `Rscript tests/reference/restricted.R` from the repository's root.
# The stored numbers are from quantreg 6.1 on R 4.5.3.

suppressMessages(library(quantreg))
barro <- read.csv("tests/reference/barro.csv")
y <- barro$y.net
X <- cbind(1, as.matrix(barro[names(barro) != "y.net"]))
p <- ncol(X)

# Slopes are at least -0.01, and sum to at most 0.05.
R <- rbind(diag(p)[-1, ], c(0, rep(-1, p - 1)))
r <- c(rep(-0.01, p - 1), -0.05)

rows <- list()
for (tau in c(0.25, 0.5, 0.9)) {
  for (lambda in c(0.5, 4)) {
    fit <- rq.fit.lasso(X, y, tau, lambda = lambda, eps = 1e-10)
    rows[[length(rows) + 1]] <- c(tau, lambda, fit$coefficients)
  }
  rows[[length(rows) + 1]] <- c(tau, 0, rq.fit.fnc(X, y, R, r, tau, eps = 1e-10)$coefficients)
}
table <- do.call(rbind, rows)
colnames(table) <- c("tau", "lambda", "Intercept", colnames(X)[-1])
write.csv(signif(table, 12), "tests/reference/restricted.csv", row.names = FALSE)
