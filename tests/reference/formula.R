# Writes formula.json beside this script: R quantreg's fits of formulas to the Engel data with a
# factor and some missing values. Run `Rscript tests/reference/formula.R` from the repository's root.
# The stored numbers are from quantreg 6.1 on R 4.5.3.

suppressMessages({library(quantreg); library(splines)})
d <- read.csv("python/taufit/datasets/engel.csv")
row <- seq_len(nrow(d)) - 1
d$g <- c("b", "a", "c")[row %% 3 + 1]
d$z <- sin(row)
d$z[row %% 20 == 7] <- NA
d$g[row %% 50 == 11] <- NA
new <- data.frame(income = c(500, 1000, 2000), z = c(-0.5, 0, 0.9), g = c("c", "a", "b"))

# Each formula as taufit writes it, then as R does.
formulas <- list(
  "foodexp ~ income" = foodexp ~ income,
  "log(foodexp) ~ log(income) * g + z" = log(foodexp) ~ log(income) * g + z,
  "foodexp ~ g + g:income - 1" = foodexp ~ g + g:income - 1,
  "foodexp ~ bs(income, df=5) + z" = foodexp ~ bs(income, df = 5) + z,
  "foodexp ~ poly(income, 2) + scale(z)" = foodexp ~ poly(income, 2) + scale(z)
)
numbers <- function(x) paste0("[", paste(sprintf("%.17g", x), collapse = ", "), "]")
one <- function(name) {
  tau <- 0.37
  fit <- rq(formulas[[name]], tau = tau, data = d)
  y <- model.response(model.frame(formulas[[name]], d))
  r1 <- 1 - fit$rho / rq(y ~ 1, tau = tau)$rho
  sprintf(
    '"%s": {\n  "rows": %d,\n  "coef": %s,\n  "predict": %s,\n  "goodness": %s\n}',
    name, length(y), numbers(coef(fit)), numbers(predict(fit, new)),
    numbers(c(r1, logLik(fit), AIC(fit), AIC(fit, k = -1)))
  )
}
writeLines(c("{", paste(sapply(names(formulas), one), collapse = ",\n"), "}"), "tests/reference/formula.json")
