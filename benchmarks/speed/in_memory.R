# The R peers, under the contract of in_memory.py. TABLE holds doubles, column by column, the target last.
#
#     Rscript in_memory.R TABLE FLAGS_FILE MOST_RUNS ENOUGH_SECONDS TOOL ROWS CORES

arguments <- commandArgs(trailingOnly = TRUE)
tool <- arguments[5]
n <- as.integer(arguments[6])
table <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), nrow = n)
x <- table[, -ncol(table)]
y <- table[, ncol(table)]
rm(table)

suppressMessages(library(if (tool == "sparseLTS") "robustHD" else "robustbase", character.only = TRUE))
work <- switch(tool,
  lmrob = function() weights(lmrob(y ~ x), type = "robustness") < 0.1 / n,
  ltsReg = function() ltsReg(x, y)$lts.wt == 0,
  sparseLTS = function() {
    fit <- sparseLTS(x, y, lambda = seq(0.25, 0.05, by = -0.05), mode = "fraction", ncores = as.integer(arguments[7]))
    weights(fit, type = "robustness") == 0
  }
)

set.seed(0)
seconds <- c()
while (length(seconds) < as.integer(arguments[3]) && sum(seconds) < as.numeric(arguments[4])) {
  seconds <- c(seconds, system.time(flagged <- work())[["elapsed"]])
}
writeBin(as.raw(flagged), arguments[2])
cat(min(seconds), "\n")
