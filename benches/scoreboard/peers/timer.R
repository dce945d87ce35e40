# Time one call inside R, by the same rule as `_repeat` in timing.py.
# Reads X (by columns) and y from the folder's `input`; writes the time and the answer to `output`.
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
suppressPackageStartupMessages(library(arguments[2], character.only = TRUE))
call <- eval(parse(text = paste("function()", arguments[3])))
numbers <- as.numeric(arguments[-(1:4)])
n <- numbers[1]
p <- numbers[2]
tau <- numbers[3]
min_calls <- numbers[4]
min_seconds <- numbers[5]
max_seconds <- numbers[6]

input <- file(file.path(folder, "input"), "rb")
X <- readBin(input, "double", n * p)
dim(X) <- c(n, p)
y <- readBin(input, "double", file.size(file.path(folder, "input")) / 8 - n * p)
if (length(y) > n) dim(y) <- c(n, length(y) / n)
close(input)

options(warn = -1)
set.seed(1)
invisible(eval(parse(text = arguments[4])))
times <- numeric()
while (sum(times) < if (length(times) < min_calls) max_seconds else min_seconds) {
  # Sys.time resolves microseconds; proc.time and system.time only milliseconds.
  start <- unclass(Sys.time())
  answer <- call()
  end <- unclass(Sys.time())
  times[length(times) + 1] <- end - start
}
median_low <- sort(times)[ceiling(length(times) / 2)]
writeBin(c(median_low, as.numeric(answer)), file.path(folder, "output"))
