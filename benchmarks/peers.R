# R's automatic density estimators at their default settings, for benchmarks/estimate.py.
# Rscript peers.R PEER SAMPLES GRID OUT reads one sample a row, and writes one row of heights for
# each. A row is NA if the estimator failed.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(arguments[1], character.only = TRUE))
samples <- as.matrix(read.table(arguments[2]))
grid <- scan(arguments[3], quiet = TRUE)

heights <- switch(arguments[1],
  mclust = function(x) predict(densityMclust(x, plot = FALSE, verbose = FALSE), grid),
  logspline = function(x) dlogspline(grid, logspline(x)),
  gss = function(x) {
    fit <- ssden(~x, data = data.frame(x = x))
    inside <- grid >= min(fit$domain$x) & grid <= max(fit$domain$x)
    replace(0 * grid, inside, dssden(fit, grid[inside]))
  }
)
set.seed(1)
rows <- apply(samples, 1, function(x) tryCatch(heights(unname(x)), error = function(e) NA * grid))
write.table(t(rows), arguments[4], row.names = FALSE, col.names = FALSE)
