# Writes censored.json beside this script: R quantreg's crq, which the tests compare with.
# Run `Rscript tests/reference/censored.R` from the repository's root.
# The stored numbers are from quantreg 6.1 on R 4.5.3.
#
# It also writes uis.csv: days until the return to drug use of 575 people in the UIS treatment study,
# from Hosmer and Lemeshow (1998), Applied Survival Analysis, and distributed with quantreg.

suppressMessages({
  library(quantreg)
  library(survival)
})
options(warn = -1)
data(uis)
columns <- c("TIME", "CENSOR", "ND1", "ND2", "IV3", "TREAT", "FRAC", "RACE", "AGE", "SITE")
write.csv(signif(uis[columns], 6), "tests/reference/uis.csv", row.names = FALSE, quote = FALSE)
uis <- read.csv("tests/reference/uis.csv")
numbers <- function(x) paste0("[", paste(sprintf("%.11g", as.numeric(x)), collapse = ","), "]")

# Coefficients by level.
levels <- seq(0.1, 0.7, 0.1)
model <- Surv(log(TIME), CENSOR) ~ ND1 + ND2 + IV3 + TREAT + FRAC + RACE + AGE * SITE
lines <- paste0('"tau": ', numbers(levels))
for (method in c("Portnoy", "PengHuang")) {
  fit <- crq(model, data = uis, method = method)
  lines <- c(lines, paste0('"', method, '": ', numbers(coef(fit, levels))))
}

# Powell's objective for the log of the time, with a lower limit imposed: limit, level, objective.
X <- as.matrix(uis[c("ND1", "TREAT", "FRAC", "AGE")])
found <- numeric()
for (limit in c(3.5, 4, 4.5, 4.8, 5.2)) for (tau in c(0.4, 0.5, 0.75)) {
  y <- pmax(log(uis$TIME), limit)
  seen <- Curv(y, rep(limit, length(y)), ctype = "left")
  fit <- try(crq(seen ~ X, tau = tau, method = "Powell"), silent = TRUE)
  # With ties at the limit, crq can stop at a singular start.
  if (inherits(fit, "try-error")) next
  residuals <- y - pmax(cbind(1, X) %*% fit$coefficients, limit)
  found <- c(found, limit, tau, sum(residuals * (tau - (residuals < 0))))
}
lines <- c(lines, paste0('"Powell": ', numbers(found)))
writeLines(c("{", paste(lines, collapse = ",\n"), "}"), "tests/reference/censored.json")
