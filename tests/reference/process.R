# Writes process.csv and process_scores.csv beside this script: R quantreg's whole process on the
# Engel data. Run `Rscript tests/reference/process.R` from the repository's root.
# The stored numbers are from quantreg 6.1 on R 4.5.3.

suppressMessages(library(quantreg))
engel <- read.csv("python/taufit/datasets/engel.csv")
engel$root <- sqrt(engel$income)

# A row for each pivot: the level, the loss there, and the coefficients that hold from it on.
pivots <- function(name, fit) {
  sol <- rbind(fit$sol, 0)
  sprintf("%s,%.15g,%.15g,%.15g,%.15g,%.15g", name, sol[1, ], sol[3, ], sol[4, ], sol[5, ], sol[6, ])
}
line <- rq(foodexp ~ income, tau = -1, data = engel)
curve <- rq(foodexp ~ income + root, tau = -1, data = engel)
lines <- c("model,tau,loss,intercept,income,root", pivots("line", line), pivots("curve", curve))
writeLines(lines, "tests/reference/process.csv")

# A row for some of the levels: the level, and then the rank score of each household.
chosen <- seq(10, ncol(line$sol), by = 50)
scores <- rbind(line$sol[1, chosen], line$dsol[, chosen])
lines <- apply(scores, 2, function(column) paste(sprintf("%.15g", column), collapse = ","))
writeLines(lines, "tests/reference/process_scores.csv")
