# The risks that a regression of two classes gives, from `inpp results export --out equation.csv`.
# The patients must have the study's names, units and categories, with NA for a missing value:
#
#   risk(read.csv("new.csv", check.names = FALSE, na.strings = ""))
risk <- function(patients, file = "equation.csv") {
  equation <- read.csv(file, colClasses = c(category = "character"), na.strings = "")
  equation$category <- sub("^'", "", equation$category)
  stopifnot(na.omit(equation$column) %in% names(patients))
  terms <- list()
  for (i in seq_len(nrow(equation))) {
    row <- equation[i, ]
    x <- patients[[row$column]]
    if (row$kind %in% c("number", "spline")) x <- pmin(pmax(x, row$low), row$high)
    if (row$kind == "category") stopifnot(x %in% c(NA, equation$category[equation$column %in% row$column]))
    value <- switch(row$kind,
      intercept = rep(1, nrow(patients)),
      number = if (is.na(row$knot)) x else pmax(x - row$knot, 0),
      category = as.numeric(x == row$category),
      product = terms[[row$first]] * terms[[row$second]],
      spline = {
        k <- rev(scan(text = gsub("[][,]", "", row$knots), quiet = TRUE))
        cube <- function(knot) pmax(x - knot, 0)^3
        tail <- cube(k[1]) * (k[2] - row$knot) - cube(k[2]) * (k[1] - row$knot)
        (cube(row$knot) + tail / (k[1] - k[2])) / diff(range(k))^2
      },
      stop("This function does not know the kind ", row$kind))
    terms[[row$term]] <- ifelse(is.na(value), row$if_missing, value)
  }
  plogis(drop(do.call(cbind, terms) %*% equation$coefficient))
}
