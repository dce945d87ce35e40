# Writes nonlinear-rows.csv and nonlinear.csv beside this script: five curves' rows, and the fits of
# R quantreg's nlrq to them. Run `Rscript tests/reference/nonlinear.R` from the repository's root.
# The stored numbers are from quantreg 6.1 on R 4.5.3.

suppressMessages(library(quantreg))
set.seed(1)
treated <- Puromycin[Puromycin$state == "treated", ]
run <- DNase[DNase$Run == 1, ]
age <- round(runif(80, 0, 20), 2)
height <- round(50 * exp(-4 * exp(-0.3 * age)) * exp(rnorm(80, 0, 0.1)), 3)
problems <- list(
  puromycin = list(treated$conc, treated$rate, y ~ a * x / (b + x), list(a = 200, b = 0.1)),
  logistic = list(
    log(run$conc), run$density, y ~ a / (1 + exp((b - x) / c)), list(a = 3, b = 0, c = 1)
  ),
  chicks = list(
    ChickWeight$Time, ChickWeight$weight, y ~ a / (1 + exp((b - x) / c)),
    list(a = 300, b = 15, c = 6)
  ),
  gompertz = list(age, height, y ~ a * exp(-b * exp(-c * x)), list(a = 40, b = 3, c = 0.2)),
  biexponential = list(
    Indometh$time, Indometh$conc, y ~ a * exp(-b * x) + c * exp(-d * x),
    list(a = 2, b = 2, c = 0.5, d = 0.3)
  )
)

text <- function(numbers) sprintf("%.17g", numbers)
rows <- "problem,x,y"
fits <- "problem,tau,loss,start,coef"
for (name in names(problems)) {
  problem <- setNames(problems[[name]], c("x", "y", "formula", "start"))
  rows <- c(rows, paste(name, problem$x, problem$y, sep = ","))
  for (tau in c(0.1, 0.5, 0.8)) {
    fit <- nlrq(problem$formula, data.frame(problem[1:2]), problem$start, tau)
    residuals <- problem$y - eval(problem$formula[[3]], c(problem["x"], as.list(coef(fit))))
    loss <- sum(residuals * (tau - (residuals < 0)))
    start <- paste(problem$start, collapse = " ")
    coef <- paste(text(coef(fit)), collapse = " ")
    fits <- c(fits, paste(name, tau, text(loss), start, coef, sep = ","))
  }
}
writeLines(rows, "tests/reference/nonlinear-rows.csv")
writeLines(fits, "tests/reference/nonlinear.csv")
