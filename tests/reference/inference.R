# Writes inference.json beside this script: R quantreg's standard errors, rank intervals and tests,
# which the tests compare with. Run `Rscript tests/reference/inference.R` from the repository's root.
# The stored numbers are from quantreg 6.1 on R 4.5.3.
#
# It also writes the two public data sets that are used beside Engel's. The response comes first.
# - barro.csv: growth of GDP per head in 161 country periods, with four of its covariates. From
#   Barro and Lee's data as used by Koenker and Machado (1999), and distributed with quantreg.
# - swiss.csv: fertility in 47 Swiss provinces in 1888. From Mosteller and Tukey (1977), who credit
#   Francine van de Walle and Princeton's Office of Population Research; distributed with R.

suppressMessages(library(quantreg))
options(warn = -1)
data(barro)
write.csv(barro[c("y.net", "lgdp2", "mse2", "Iy2", "gcony2")], "tests/reference/barro.csv",
          row.names = FALSE, quote = FALSE)
write.csv(swiss, "tests/reference/swiss.csv", row.names = FALSE, quote = FALSE)
sets <- list(
  engel = read.csv("python/taufit/datasets/engel.csv")[c("foodexp", "income")],
  barro = read.csv("tests/reference/barro.csv"),
  swiss = read.csv("tests/reference/swiss.csv")
)
levels <- list(engel = c(0.1, 0.5, 0.75), barro = c(0.25, 0.5, 0.8), swiss = c(0.35, 0.5, 0.65))

numbers <- function(x) paste0("[", paste(sprintf("%.11g", as.numeric(x)), collapse = ","), "]")
lines <- character()
store <- function(key, x) lines <<- c(lines, sprintf('"%s": %s', paste(key, collapse = " "), numbers(x)))

for (name in names(sets)) for (weighting in c("plain", "weighted")) {
  frame <- sets[[name]]
  taus <- levels[[name]]
  w <- if (weighting == "weighted") 1 + 0.8 * sin(seq_len(nrow(frame)))
  # The smaller model keeps the first half of the covariates, rounded down.
  model <- function(count) reformulate(c("1", names(frame)[-1][seq_len(count)]), names(frame)[1])
  fit <- function(count, tau) do.call(rq, list(model(count), tau = tau, data = frame, weights = w))
  all <- ncol(frame) - 1

  for (tau in taus) {
    key <- c(name, weighting, tau)
    larger <- fit(all, tau)
    smaller <- fit(all %/% 2, tau)
    for (se in c("iid", "nid", "ker")) for (rule in c("hall-sheather", "bofinger")) {
      table <- summary(larger, se = se, hs = rule == "hall-sheather")$coefficients
      store(c(key, se, rule), table[, c(1, 2, 4)])
    }
    for (iid in c(TRUE, FALSE)) {
      errors <- if (iid) "iid" else "nid"
      for (alpha in c(0.1, 0.05)) {
        table <- summary(larger, se = "rank", alpha = alpha, iid = iid)$coefficients
        store(c(key, "rank", errors, 1 - alpha), table[, 2:3])
      }
      store(c(key, "rank-test", errors),
            anova(larger, smaller, test = "rank", score = "tau", iid = iid)$table)
    }
    for (se in c("nid", "ker")) store(c(key, "wald", se), anova(larger, smaller, se = se)$table)
  }

  fits <- lapply(taus, fit, count = all)
  for (se in c("nid", "ker")) {
    key <- c(name, weighting, se)
    store(c(key, "slopes joint"), do.call(anova, c(fits, se = se))$table)
    store(c(key, "slopes each"), as.matrix(do.call(anova, c(fits, se = se, joint = FALSE))$table))
    # The covariance of the first level with itself, and with the last.
    parts <- lapply(fits[c(1, 3)], summary, se = se, covariance = TRUE)
    store(c(key, "cov"), parts[[1]]$cov)
    store(c(key, "cross"),
          taus[1] * (1 - taus[3]) * parts[[1]]$Hinv %*% parts[[1]]$J %*% parts[[2]]$Hinv)
  }
}
writeLines(c("{", paste(lines, collapse = ",\n"), "}"), "tests/reference/inference.json")
