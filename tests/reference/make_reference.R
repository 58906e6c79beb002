# Regenerates values/ from data/. Run from this folder:
#   Rscript make_reference.R            every topic
#   Rscript make_reference.R pca lda    only the topics named
# Needs MASS, class, nnet, mvtnorm, vegan, psych, rrcov and pROC.

## ---- reading data, writing JSON ---------------------------------------------
wanted <- commandArgs(trailingOnly = TRUE)
csv <- function(file) read.csv(file, check.names = FALSE, stringsAsFactors = FALSE)

# Shortest of 15 or 17 significant digits that gives the same double back.
json_atoms <- function(v) {
  if (is.factor(v)) v <- as.character(v)
  if (is.character(v)) s <- paste0('"', gsub('(["\\\\])', "\\\\\\1", v), '"')
  else if (is.logical(v)) s <- tolower(v)
  else {
    v <- as.numeric(v); stopifnot(!any(is.infinite(v) | is.nan(v)))
    s <- sprintf("%.15g", v); long <- !is.na(v) & suppressWarnings(as.numeric(s)) != v
    s[long] <- sprintf("%.17g", v[long])
  }
  replace(s, is.na(v), "null")
}
# Matrices become lists of rows. I(x) keeps a vector of length one a list.
json <- function(x, pad = "") {
  inner <- paste0(pad, " ")
  block <- function(a, items, z) paste0(a, "\n", paste0(inner, items, collapse = ",\n"), "\n", pad, z)
  flat <- function(v) paste0("[", paste(json_atoms(v), collapse = ","), "]")
  if (is.null(x)) return("null")
  if (is.list(x)) {
    if (!length(x)) return("{}")
    items <- vapply(x, json, "", inner)
    if (is.null(names(x))) return(block("[", items, "]"))
    items <- paste0('"', names(x), '": ', items)
    one <- paste0("{", paste(items, collapse = ", "), "}")
    return(if (nchar(one) < 100 && !grepl("\n", one)) one else block("{", items, "}"))
  }
  if (length(dim(x)) == 2) return(paste0("[", paste(apply(x, 1, flat), collapse = ","), "]"))
  if (length(x) == 1 && !inherits(x, "AsIs")) json_atoms(x) else flat(x)
}
topic <- function(name, cases) {   # `cases` is evaluated only if the topic is wanted
  if (length(wanted) && !name %in% wanted) return(invisible())
  set.seed(1)
  writeLines(json(list(topic = name, r_version = as.character(getRversion()), cases = cases)),
             file.path("values", paste0(name, ".json")))
  message("wrote values/", name, ".json")
}

# A data specification, and the variables (X, y, X2, Xtest, ytest, D, S) it defines.
spec <- function(file, kind = "table", x = NULL, y = NULL, levels = NULL, x2 = NULL, test = NULL) {
  path <- function(f) if (!is.null(f)) paste0("data/", f, ".csv")
  arr <- function(v) if (!is.null(v)) I(as.character(v))
  if (kind == "table") {
    d <- csv(path(file))
    if (is.null(x)) x <- setdiff(names(d)[vapply(d, is.numeric, NA)], c(y, x2))
    if (!is.null(y) && is.null(levels)) levels <- sort(unique(d[[y]]), method = "radix")
  }
  list(file = path(file), kind = kind, x = arr(x), y = y, levels = arr(levels),
       x2 = arr(x2), test_file = path(test))
}
load_spec <- function(s) {
  e <- new.env(parent = globalenv())
  if (is.null(s)) return(e)
  d <- csv(s$file); mat <- function(d, cols) { m <- as.matrix(d[unclass(cols)]) + 0; rownames(m) <- NULL; m }
  if (s$kind != "table") {
    m <- as.matrix(d[-1]); rownames(m) <- colnames(m)
    if (s$kind == "dissimilarity") e$D <- as.dist(m) else e$S <- m
    return(e)
  }
  if (!is.null(s$y)) { d <- d[d[[s$y]] %in% s$levels, ]; e$y <- factor(d[[s$y]], unclass(s$levels)) }
  e$X <- mat(d, s$x)
  if (!is.null(s$x2)) e$X2 <- mat(d, s$x2)
  if (!is.null(s$test_file)) {
    t <- csv(s$test_file); e$Xtest <- mat(t, s$x)
    if (s$y %in% names(t)) e$ytest <- factor(t[[s$y]], unclass(s$levels))
  }
  e
}

# How an output is to be compared; see README.md. Unmarked outputs get near().
rule <- function(v, how, rtol = 0, atol = 0) structure(list(v, list(how = how, rtol = rtol, atol = atol)), class = "rule")
near <- function(v, rtol = 1e-8, atol = 1e-10) rule(v, "close", rtol, atol)
pval <- function(v, rtol = 1e-6) rule(v, "close", rtol, 1e-300)
signs <- function(v, rtol = 1e-7, atol = 1e-8) rule(v, "columns_up_to_sign", rtol, atol)
exact <- function(v) rule(v, "exact")
at_most <- function(v) rule(v, "at_most", 1e-3, 1e-6)
info <- function(v) rule(v, "info")

# One case. The text in `call` is what is run, so the record cannot drift from the code.
case <- function(id, method, data, call, outputs, params = list(), packages = "stats", note = NULL) {
  e <- list2env(lapply(params, function(v) if (inherits(v, "AsIs")) unclass(v) else v), load_spec(data))
  parent.env(e) <- parent.frame()
  eval(parse(text = call), e)
  out <- lapply(Filter(Negate(is.null), eval(substitute(outputs), e)),
                function(v) if (inherits(v, "rule")) v else near(v))
  list(id = id, method = method, data = data, params = params, call = paste(call, collapse = "; "),
       packages = sapply(packages, function(p) packageDescription(p)$Version, simplify = FALSE),
       note = note, outputs = lapply(out, `[[`, 1), compare = lapply(out, `[[`, 2))
}
agree <- function(a, b, tol = 1e-8) stopifnot(isTRUE(all.equal(as.numeric(a), as.numeric(b), tolerance = tol)))
confusion <- function(truth, predicted) unclass(table(truth, predicted))

## ---- one function per kind of case --------------------------------------------
# Most probable class; NA where the two best are too close to call.
winner <- function(P) {
  gap <- apply(P, 1, function(p) -diff(sort(p, decreasing = TRUE)[1:2]))
  replace(colnames(P)[max.col(P, "first")], gap < 1e-6, NA)
}
top <- function(M, n) if (is.null(dim(M))) head(M, n) else M[seq_len(min(n, nrow(M))), , drop = FALSE]

pca <- function(id, data, scale, divisor = "n-1", k = NULL, max_rows = 50) {
  if (is.null(k)) k <- length(data$x)
  call <- if (divisor == "n-1")
    c("fit <- prcomp(X, scale. = scale)", "L <- fit$rotation", "Z <- fit$x")
  else c("fit <- princomp(X, cor = scale)", "L <- unclass(fit$loadings)", "Z <- fit$scores")
  case(id, "pca", data, call,
       list(center = fit$center, column_scale = if (scale) fit$scale, sdev = fit$sdev, variance = fit$sdev^2,
            proportion = fit$sdev^2 / sum(fit$sdev^2), loadings = signs(L[, 1:k, drop = FALSE]),
            scores = signs(top(Z[, 1:k, drop = FALSE], max_rows))),
       list(scale = scale, divisor = divisor, k = k, max_rows = max_rows))
}

cmds <- function(id, data, k = 2, add = FALSE)
  case(id, "cmdscale", data, c(if (data$kind == "table") "D <- dist(X)", "fit <- cmdscale(D, k, eig = TRUE, add = add)"),
       list(points = signs(fit$points, atol = 1e-8 * max(abs(fit$points))),
            eigenvalues = near(fit$eig, atol = 1e-9 * fit$eig[1]),
            n_negative = exact(sum(fit$eig < -1e-9 * fit$eig[1])), gof = fit$GOF,
            additive_constant = if (add) fit$ac), list(k = k, add = add))

# Kruskal's stress-1 of a configuration, as a fraction, under three treatments of ties.
stress1 <- function(D, Y, ties) {
  delta <- c(D); d <- c(dist(Y))
  o <- if (ties == "primary") order(delta, d) else order(delta)
  target <- if (ties == "secondary") ave(d, match(delta, delta)) else d
  sqrt(sum((d[o] - isoreg(target[o])$yf)^2) / sum(d^2))
}
sammon_stress <- function(D, Y) sum((c(D) - c(dist(Y)))^2 / c(D)) / sum(D)
# Start 1 is classical scaling; the others are random, on the same scale.
starts <- function(D, k, n) {
  set.seed(1); Y <- cmdscale(D, k)
  c(list(Y), replicate(n - 1, matrix(rnorm(length(Y), sd = sd(Y)), nrow(Y)), simplify = FALSE))
}
pick <- function(fits) {
  s <- vapply(fits, `[[`, 0, "stress")
  list(points = unname(fits[[which.min(s)]]$points), stress = min(s), first = s[1], hits = sum(s <= min(s) * 1.001 + 1e-6))
}
as_d <- function(data) if (data$kind == "table") "D <- dist(X)"

stress_at <- function(id, data, k = 2)
  case(id, "stress", data, c(as_d(data), "Y <- cmdscale(D, k)"),
       { agree(stress1(D, Y, "storage"), MASS::isoMDS(D, Y, k, maxit = 0, trace = FALSE)$stress / 100)
         list(configuration = info(Y), n_repeated_dissimilarities = info(sum(duplicated(c(D)))),
              stress1_primary = stress1(D, Y, "primary"), stress1_secondary = stress1(D, Y, "secondary"),
              stress1_storage_order = info(stress1(D, Y, "storage")), sammon_stress = sammon_stress(D, Y)) },
       list(k = k), note = "Stress of the classical solution, with no optimisation. stress1_storage_order is asserted equal to isoMDS(maxit = 0) / 100.")

nmds <- function(id, data, ties, k = 2, n_starts = 500)
  case(id, "nmds", data,
       c(as_d(data), "best <- pick(lapply(starts(D, k, n_starts), function(Y) vegan::monoMDS(D, Y, k, weakties = ties == 'primary', maxit = 2000, smin = 1e-9, sfgrmin = 1e-12, sratmax = 1 - 1e-10)))"),
       { agree(best$stress, stress1(D, best$points, ties), 1e-6)
         list(best_stress = at_most(stress1(D, best$points, ties)), best_points = info(best$points),
              stress_from_classical_start = info(best$first), starts_reaching_best = info(best$hits)) },
       list(k = k, ties = ties, n_starts = n_starts), "vegan")

sammon_case <- function(id, data, k = 2, n_starts = 500)
  case(id, "sammon", data,
       c(as_d(data), "default <- MASS::sammon(D, k = k, trace = FALSE)",
         "best <- pick(lapply(starts(D, k, n_starts), function(Y) sammon_polish(D, MASS::sammon(D, Y, k, niter = 200, tol = 1e-9, trace = FALSE)$points)))"),
       list(best_stress = at_most(best$stress), best_points = info(best$points),
            stress_from_classical_start = info(best$first), starts_reaching_best = info(best$hits),
            default_stress = info(default$stress), default_points = info(default$points),
            default_stress_recomputed = info(sammon_stress(D, default$points))),
       list(k = k, n_starts = n_starts), "MASS")
sammon_polish <- function(D, Y) {   # MASS::sammon often stops early, so finish with L-BFGS
  u <- mean(D); E <- as.matrix(D) / u; n <- nrow(Y); Du <- D / u
  grad <- function(v) {
    Y <- matrix(v, n); d <- as.matrix(dist(Y)); W <- (d - E) / (E * d); diag(W) <- 0
    2 * (rowSums(W) * Y - W %*% Y) / sum(Du)
  }
  o <- optim(c(Y) / u, function(v) sammon_stress(Du, matrix(v, n)), grad, method = "L-BFGS-B", control = list(factr = 10, maxit = 500))
  list(points = matrix(o$par, n) * u, stress = o$value)
}

mst <- function(id, data)
  case(id, "mst", data, c(as_d(data), "fit <- vegan::spantree(D)"), {
    e <- t(apply(cbind(seq_along(fit$kid) + 1, fit$kid), 1, sort)) - 1; e <- e[order(e[, 1], e[, 2]), ]
    unique_tree <- sum(c(D) <= c(cophenetic(hclust(D, "single"))) * (1 + 1e-12)) == nrow(e)
    list(total_length = sum(fit$dist), sorted_lengths = sort(fit$dist), unique_tree = info(unique_tree),
         edges = if (unique_tree) exact(e) else info(e)) }, packages = "vegan")

procrustes_case <- function(id, data, scale = TRUE, symmetric = FALSE)
  case(id, "procrustes", data, "fit <- vegan::procrustes(X, X2, scale = scale, symmetric = symmetric)",
       list(ss = fit$ss, rotation = fit$rotation, dilation = fit$scale,
            translation = if (!symmetric) c(fit$translation),
            fitted = if (symmetric) fit$Yrot else sweep(fit$Yrot, 2, fit$xmean, "+")),
       list(scale = scale, symmetric = symmetric), "vegan",
       "X is the target, X2 is moved: fitted = dilation * X2 %*% rotation + translation. If symmetric, both are first centred and scaled to unit sum of squares.")

da <- function(id, method, data, prior = NULL, loo = TRUE, max_rows = 250) {
  args <- if (is.null(prior)) "X, y" else "X, y, prior = prior"; test <- !is.null(data$test_file)
  case(id, method, data,
       c(sprintf("fit <- MASS::%s(%s)", method, args), sprintf("pred <- predict(fit, %s)", if (test) "Xtest" else "X"),
         if (loo) sprintf("cv <- MASS::%s(%s, CV = TRUE)", method, args)), {
    truth <- if (test) get0("ytest") else y; label <- winner(pred$posterior); lin <- method == "lda"
    list(prior = fit$prior, counts = exact(fit$counts), means = fit$means,
         scaling = if (lin) signs(fit$scaling), svd = if (lin) near(I(fit$svd)),
         proportion_of_trace = if (lin) near(I(fit$svd^2 / sum(fit$svd^2))),
         scores = if (lin) signs(top(pred$x, max_rows)),
         log_det = if (!lin) fit$ldet,
         scaling_by_class = if (!lin && ncol(X) <= 5) info(lapply(seq_along(fit$ldet), function(j) fit$scaling[, , j])),
         posterior = near(top(pred$posterior, max_rows), 1e-6, 1e-9), labels = exact(label),
         confusion = if (!is.null(truth) && !anyNA(label)) exact(confusion(truth, factor(label, levels(y)))),
         loo_posterior = if (loo) near(top(cv$posterior, max_rows), 1e-6, 1e-9),
         loo_labels = if (loo) exact(winner(cv$posterior)),
         loo_confusion = if (loo) exact(confusion(y, factor(winner(cv$posterior), levels(y))))) },
       list(prior = prior, max_rows = max_rows), "MASS")
}

logistic <- function(id, data, max_rows = 50)
  case(id, "logistic", data,
       c("fit <- glm(y ~ X, family = binomial, control = glm.control(epsilon = 1e-14, maxit = 100))",
         "fit <- update(fit, start = coef(fit))", "tab <- coef(summary(fit))",
         sprintf("p <- drop(plogis(cbind(1, %s) %%*%% coef(fit)))", if (is.null(data$test_file)) "X" else "Xtest")), {
    stopifnot(fit$converged); truth <- if (is.null(data$test_file)) y else ytest
    list(coef = near(tab[, 1], 1e-6), se = near(tab[, 2], 1e-6), z = near(tab[, 3], 1e-6, 1e-8), p_value = pval(tab[, 4], 1e-4),
         deviance = fit$deviance, null_deviance = fit$null.deviance, aic = fit$aic, df_residual = exact(fit$df.residual),
         probability = near(top(p, max_rows), 1e-6, 1e-9), confusion = exact(confusion(truth, factor(p > 0.5, c(FALSE, TRUE))))) },
       list(max_rows = max_rows), note = "Intercept first. The second level is the event. Refitted from its own solution so that the standard errors use the final weights.")

multinom_newton <- function(X, y, B) {   # B: (classes - 1) x (1 + p)
  Z <- cbind(1, X); Y <- outer(as.integer(y), seq_len(nlevels(y)), "=="); K <- nrow(B)
  for (i in 1:20) {
    P <- exp(cbind(0, Z %*% t(B))); P <- P / rowSums(P); g <- c(crossprod(Z, (Y - P)[, -1]))
    H <- do.call(rbind, lapply(1:K, function(a) do.call(cbind, lapply(1:K, function(b)
      crossprod(Z, Z * P[, a + 1] * ((a == b) - P[, b + 1]))))))
    B <- B + matrix(solve(H, g), K, byrow = TRUE)
  }
  stopifnot(max(abs(g)) < 1e-7); colnames(P) <- levels(y)
  list(coef = B, se = matrix(sqrt(diag(solve(H))), K, byrow = TRUE), P = P, deviance = -2 * sum(log(P[Y])))
}
multinomial <- function(id, data, max_rows = 50)
  case(id, "multinomial", data,
       c("fit <- nnet::multinom(y ~ X, reltol = 1e-16, abstol = 0, maxit = 20000, trace = FALSE)", "ml <- multinom_newton(X, y, coef(fit))"), {
    agree(fit$deviance, ml$deviance, 1e-7)
    list(coef = near(ml$coef, 1e-5, 1e-7), se = near(ml$se, 1e-5), deviance = ml$deviance, aic = ml$deviance + 2 * length(ml$coef),
         posterior = near(top(ml$P, max_rows), 1e-5, 1e-7), labels = exact(winner(ml$P)),
         nnet_coef = info(coef(fit)), nnet_deviance = info(fit$deviance)) },
       list(max_rows = max_rows), "nnet", "The first level is the baseline; one row per other level, intercept first. The nnet fit is finished with Newton steps.")

# TRUE where a k-NN answer depends on tie rules: a tied vote, or neighbours k and k + 1 within
# the relative tolerance (1e-4 on squared distance, doubled here) that class::knn treats as a tie.
knn_tied <- function(A, y, B, k, loo) vapply(seq_len(nrow(B)), function(i) {
  d <- colSums((t(A) - B[i, ])^2); if (loo) d[i] <- Inf
  o <- order(d); v <- sort(tabulate(y[o[1:k]], nlevels(y)), decreasing = TRUE)
  v[1] == v[2] || d[o[k + 1]] <= d[o[k]] * (1 + 2e-4) }, NA)
mvn_case <- function(id, data, max_rows = 50)
  case(id, "mvn", data, c("d2 <- mahalanobis(X, colMeans(X), cov(X))", "ld <- mvtnorm::dmvnorm(X, colMeans(X), cov(X), log = TRUE)"),
       list(mean = colMeans(X), cov = cov(X), cor = cor(X), mahalanobis_sq = top(d2, max_rows), log_density = top(ld, max_rows), log_likelihood = sum(ld)),
       list(max_rows = max_rows), c("stats", "mvtnorm"))

## ---- WDBC: shared pieces -----------------------------------------------------
wdbc <- spec("wdbc", y = "diagnosis")
wdbc_train <- csv("data/wdbc_train_rows.csv")$row_1based
wdbc_folds <- as.matrix(csv("data/wdbc_folds.csv"))

# Stratified 5 x 5-fold cross-validation on the stored folds. Scaling and PCA are fitted on
# each training part, unless leak = TRUE. classify(A, m, B) returns TRUE for malignant rows of B.
wdbc_cv <- function(X, y, classify, pcs = 0, leak = FALSE) {
  m <- y == "M"; counts <- NULL
  for (r in 1:5) for (f in 1:5) {
    test <- wdbc_folds[, r] == f
    pc <- prcomp(if (leak) X else X[!test, ], scale. = TRUE)
    Z <- scale(X, pc$center, pc$scale)
    if (pcs > 0) Z <- Z %*% pc$rotation[, 1:pcs]
    p <- classify(Z[!test, ], m[!test], Z[test, ]); t <- m[test]
    counts <- rbind(counts, c(sum(!t & !p), sum(!t & p), sum(t & !p), sum(t & p)))
  }
  recall <- counts[, 4] / rowSums(counts[, 3:4]); accuracy <- rowSums(counts[, c(1, 4)]) / rowSums(counts)
  list(recall = mean(recall), accuracy = mean(accuracy),
       recall_sd_over_folds = sd(recall), accuracy_sd_over_folds = sd(accuracy),
       recall_by_repeat = colMeans(matrix(recall, 5)), fold_counts_tn_fp_fn_tp = counts)
}
## ---- standard data sets --------------------------------------------------------
iris_ <- function(levels = NULL, x = NULL) spec("iris", x = x, y = "Species", levels = levels)
sepals <- iris_(c("setosa", "versicolor"), c("Sepal.Length", "Sepal.Width"))
arrests <- spec("usarrests"); crabs <- function(levels = NULL) spec("crabs", y = "group", levels = levels)
glass <- function(x = NULL) spec("fgl", x = x, y = "type", levels = c("WinF", "WinNF", "Veh", "Con", "Tabl", "Head"))
five <- spec("five_points"); eight <- spec("eight_points")

ds <- list(eurodist = spec("eurodist", "dissimilarity"), swiss = spec("swiss"),
           voting = spec("voting", "dissimilarity"), dune = spec("dune_bray", "dissimilarity"))
over <- function(sets, suffix, f, ...) unname(Map(function(n, s) f(paste0(n, suffix), s, ...), names(sets), sets))

topic("pca", list(
  pca("usarrests_prcomp_cov", arrests, FALSE), pca("usarrests_prcomp_cor", arrests, TRUE),
  pca("usarrests_princomp_cov", arrests, FALSE, "n"), pca("usarrests_princomp_cor", arrests, TRUE, "n"),
  pca("dune_wide", spec("dune"), FALSE, k = 5)))
topic("cmdscale", c(over(ds, "", cmds), list(cmds("eurodist_add", ds$eurodist, add = TRUE), cmds("dune_add", ds$dune, add = TRUE),
  case("dune_bray_curtis", "worked", spec("dune"), "D <- vegan::vegdist(X, 'bray')",
       { agree(D, load_spec(ds$dune)$D, 1e-15); list(lower_triangle_by_column = c(D)) }, packages = "vegan"))))
topic("stress", over(ds, "", stress_at))
iso_case <- function(id, data)
  case(id, "isomds", data,
       c(as_d(data), "default <- MASS::isoMDS(D, k = k, trace = FALSE)",
         "best <- pick(lapply(starts(D, k, n_starts), function(Y) MASS::isoMDS(D, Y, k, maxit = 1000, tol = 1e-9, trace = FALSE)))"),
       lapply(list(default_stress_percent = default$stress, default_points = default$points,
                   default_stress_recomputed = stress1(D, default$points, "storage"),
                   best_stress_percent = best$stress, best_points = best$points, starts_reaching_best = best$hits,
                   best_stress_recomputed = stress1(D, best$points, "storage")), info),
       list(k = 2, n_starts = 100), "MASS", "Stress-1 in percent; tied dissimilarities are held in storage order.")
meta_case <- function(id, data)
  case(id, "metamds", data, c(as_d(data), "set.seed(1)", "fit <- vegan::metaMDS(D, k = 2, try = 50, trymax = 50, trace = 0)"),
       list(stress = info(fit$stress)), packages = "vegan", note = "Stress-1 as a fraction, primary ties, default stopping rules.")
topic("nmds", c(over(ds, "_primary", nmds, "primary"), over(ds, "_secondary", nmds, "secondary"),
                over(ds, "_isomds", iso_case), over(ds, "_metamds", meta_case)))
topic("sammon", over(ds, "", sammon_case))
topic("mst", over(ds, "", mst))
pr <- spec("usarrests", x = c("Murder", "Rape"), x2 = c("UrbanPop", "Assault"))
topic("procrustes", list(procrustes_case("usarrests", pr), procrustes_case("usarrests_rigid", pr, FALSE),
                         procrustes_case("usarrests_symmetric", pr, symmetric = TRUE)))
for (m in c("lda", "qda")) topic(m, c(list(
  da("iris", m, iris_()), da("iris_unequal_prior", m, iris_(), c(0.2, 0.1, 0.7)), da("crabs", m, crabs())),
  if (m == "lda") list(da("fgl", m, glass()))))
birthwt <- function(x) spec("birthwt", x = x, y = "low")
topic("logistic", list(
  logistic("default_balance", spec("default", x = "balance", y = "default")), logistic("default_all", spec("default", y = "default")),
  logistic("birthwt", birthwt(c("age", "lwt", "race_black", "race_other", "smoke", "ptl", "ht", "ui", "ftv")), 189)))
topic("multinomial", list(multinomial("fgl_four", glass(c("RI", "Na", "Mg", "Al")), 214),
                          multinomial("birthwt_race", spec("birthwt", x = c("age", "lwt", "smoke"), y = "race"))))

## ---- inference and leave-one-out ---------------------------------------------
knn_case <- function(id, data, k, standardize = TRUE) {
  loo <- is.null(data$test_file)
  case(id, if (loo) "knn_loo" else "knn", data,
       c(if (standardize) "A <- scale(X)" else "A <- X",
         if (!loo) (if (standardize) "B <- scale(Xtest, colMeans(X), apply(X, 2, sd))" else "B <- Xtest"),
         if (loo) "pred <- class::knn.cv(A, y, k, prob = TRUE)" else "pred <- class::knn(A, B, y, k, prob = TRUE)"), {
    tied <- knn_tied(A, y, if (loo) A else B, k, loo)
    list(labels = exact(replace(as.character(pred), tied, NA)),
         winning_share = near(replace(attr(pred, "prob"), tied, NA)), n_tied = info(sum(tied))) },
       list(k = k, standardize = standardize), "class")
}

t2_outputs <- function(test, factor) {
  s <- unname(test$statistic); df <- unname(test$parameter)
  list(D2 = s[1] / factor, T2 = s[1], F = s[2], df = exact(df), p_value = pval(pf(s[2], df[1], df[2], lower.tail = FALSE)))
}
t2_one <- function(id, data, mu)
  case(id, "hotelling_one", data, "test <- rrcov::T2.test(X, mu = mu)",
       { agree(test$statistic[2], anova(lm(sweep(X, 2, mu) ~ 1))$`approx F`[1]); t2_outputs(test, nrow(X)) }, list(mu = mu), "rrcov")
t2_two <- function(id, data)
  case(id, "hotelling_two", data, "test <- rrcov::T2.test(X[y == levels(y)[1], ], X[y == levels(y)[2], ])",
       { agree(test$statistic[2], anova(lm(X ~ y))$`approx F`[2]); t2_outputs(test, prod(table(y)) / length(y)) }, packages = "rrcov")
t2_contrast <- function(id, data, C)
  case(id, "hotelling_contrast", data, "test <- rrcov::T2.test(X %*% t(C))", t2_outputs(test, nrow(X)), list(C = C), "rrcov",
       "One contrast per row of C; the null hypothesis is C mu = 0.")

manova_case <- function(id, data)
  case(id, "manova", data,
       c("fit <- manova(X ~ y)", "s <- lapply(c(wilks = 'Wilks', pillai = 'Pillai', hotelling_lawley = 'Hotelling-Lawley', roy = 'Roy'), function(t) summary(fit, test = t))"),
       c(list(H = s$wilks$SS[[1]], E = s$wilks$SS[[2]], eigenvalues = near(c(s$wilks$Eigenvalues), atol = 1e-9)),
         do.call(c, lapply(names(s), function(t) { r <- unname(s[[t]]$stats[1, ])
           setNames(list(r[2], r[3], r[4:5], pval(r[6])), paste0(t, c("", "_F", "_df", "_p_value"))) }))))

box_m <- function(X, y) {
  S <- lapply(split(data.frame(X), y), cov); v <- c(table(y)) - 1; p <- ncol(X); g <- length(v)
  logdet <- function(M) c(determinant(M)$modulus)
  M <- sum(v) * logdet(Reduce(`+`, Map(`*`, S, v)) / sum(v)) - sum(v * sapply(S, logdet))
  chisq <- M * (1 - (sum(1 / v) - 1 / sum(v)) * (2 * p^2 + 3 * p - 1) / (6 * (p + 1) * (g - 1))); df <- p * (p + 1) * (g - 1) / 2
  list(M = M, chisq = chisq, df = exact(df), p_value = pval(pchisq(chisq, df, lower.tail = FALSE)))
}
box_case <- function(id, data) case(id, "box_m", data, "r <- box_m(X, y)", r)

mardia_test <- function(X, divisor) {
  n <- nrow(X); p <- ncol(X); Z <- scale(X, scale = FALSE)
  G <- Z %*% solve(crossprod(Z) / (if (divisor == "n") n else n - 1), t(Z))
  b1 <- mean(G^3); b2 <- mean(diag(G)^2); df <- p * (p + 1) * (p + 2) / 6; z <- (b2 - p * (p + 2)) / sqrt(8 * p * (p + 2) / n)
  list(b1p = b1, b2p = b2, skew_chisq = n * b1 / 6, skew_df = exact(df), skew_p_value = pval(pchisq(n * b1 / 6, df, lower.tail = FALSE)),
       kurtosis_z = z, kurtosis_p_value = pval(2 * pnorm(-abs(z))))
}
mardia_case <- function(id, data, divisor)
  case(id, "mardia", data, c("r <- mardia_test(X, divisor)", "ps <- psych::mardia(X, plot = FALSE)"), {
    f <- if (divisor == "n") nrow(X) / (nrow(X) - 1) else 1
    agree(c(r$b1p, r$b2p), c(ps$b1p * f^3, ps$b2p * f^2)); r }, list(divisor = divisor), "psych",
    "Mardia's definition divides the covariance by n; psych::mardia divides by n - 1.")

cancor_case <- function(id, data)
  case(id, "cancor", data, "fit <- cancor(X, X2)", {
    n <- nrow(X); p <- ncol(X); q <- ncol(X2); j <- seq_along(fit$cor)
    wilks <- rev(cumprod(rev(1 - fit$cor^2))); chisq <- -(n - 1 - (p + q + 1) / 2) * log(wilks); df <- (p - j + 1) * (q - j + 1)
    list(cor = fit$cor, xcoef = signs(fit$xcoef[, j] * sqrt(n - 1)), ycoef = signs(fit$ycoef[, j] * sqrt(n - 1)),
         wilks = wilks, bartlett_chisq = chisq, bartlett_df = exact(df), bartlett_p_value = pval(pchisq(chisq, df, lower.tail = FALSE))) },
    note = "Coefficients are R's times sqrt(n - 1), so that the variates have unit sample variance.")

fa <- function(id, data, factors, n_obs = NULL, max_rows = 32) {
  raw <- data$kind == "table"; input <- if (raw) "X" else "covmat = S, n.obs = n_obs"
  case(id, "factanal", data,
       c("ctl <- list(opt = list(factr = 1e3, maxit = 5000), rotate = list(eps = 1e-15))",
         sprintf("plain <- factanal(%s, factors = factors, rotation = 'none', control = ctl)", input),
         sprintf("fit <- factanal(%s, factors = factors, rotation = 'varimax'%s, control = ctl)", input, if (raw) ", scores = 'regression'" else "")),
       list(uniquenesses = near(fit$uniquenesses, 0, 1e-4), loadings_unrotated = signs(unclass(plain$loadings), 0, 1e-3),
            loadings_varimax = signs(unclass(fit$loadings), 0, 1e-3), objective = near(fit$criteria[[1]], 1e-6, 1e-8),
            chisq = near(fit$STATISTIC, 1e-6, 1e-6), df = exact(fit$dof), p_value = pval(fit$PVAL, 1e-3),
            scores_regression = if (raw) signs(top(fit$scores, max_rows), 0, 5e-3), n_at_lower_bound = info(sum(fit$uniquenesses < 0.005 + 1e-9))),
       list(factors = factors, n_obs = n_obs, lower = 0.005, max_rows = max_rows))
}

roc_case <- function(id, data)
  case(id, "roc", data, "r <- pROC::roc(y, X[, 1], levels = levels(y), direction = '<')", {
    a <- X[y == levels(y)[2], 1]; b <- X[y == levels(y)[1], 1]
    agree(r$auc, wilcox.test(a, b, exact = FALSE)$statistic / length(a) / length(b)); short <- length(r$thresholds) <= 200
    list(auc = c(r$auc), delong_variance = pROC::var(r, method = "delong"), delong_ci95 = c(pROC::ci.auc(r, method = "delong"))[c(1, 3)],
         tpr = if (short) rev(r$sensitivities), fpr = if (short) rev(1 - r$specificities)) }, packages = "pROC",
    note = "The score is the one x column; higher means the second level. Ties count one half. The curve has one point per distinct score, plus (0, 0).")

gauss <- spec("two_gaussians", y = "class")
topic("knn", list(knn_case("iris_loo_k1", iris_(), 1, FALSE), knn_case("iris_loo_k5", iris_(), 5, FALSE),
                  knn_case("crabs_loo_k3", crabs(), 3), knn_case("fgl_loo_k5", glass(), 5),
                  knn_case("wdbc_loo_k5", wdbc, 5), knn_case("two_gaussians_loo_k15", gauss, 15, FALSE)))
topic("hotelling", list(
  t2_one("setosa", iris_("setosa"), c(5, 3.4, 1.5, 0.25)), t2_two("versicolor_virginica", iris_(c("versicolor", "virginica"))),
  t2_two("birthwt_unbalanced", birthwt(c("age", "lwt"))),
  t2_contrast("setosa_q1", iris_("setosa", sepals$x), rbind(c(2, -3))),
  t2_contrast("setosa_q2", iris_("setosa"), rbind(c(2, -3, 0, 0), c(0, 0, 1, -6))),
  t2_contrast("setosa_equal_means", iris_("setosa"), diff(diag(4)))))
topic("manova", list(manova_case("iris", iris_()), manova_case("crabs", crabs()), manova_case("fgl_four", glass(c("RI", "Na", "Mg", "Al"))),
                     manova_case("birthwt_race", spec("birthwt", x = c("age", "lwt", "bwt"), y = "race"))))
topic("box_m", list(box_case("iris", iris_()), box_case("crabs", crabs()), box_case("birthwt_race", spec("birthwt", x = c("age", "lwt", "bwt"), y = "race"))))
topic("mardia", list(mardia_case("setosa_n", iris_("setosa"), "n"), mardia_case("setosa_n1", iris_("setosa"), "n-1"),
                     mardia_case("usarrests_n", arrests, "n"), mardia_case("usarrests_n1", arrests, "n-1")))
topic("mvn", list(mvn_case("setosa", iris_("setosa")), mvn_case("usarrests", arrests), mvn_case("swiss", spec("swiss"))))
topic("cancor", list(cancor_case("iris", spec("iris", x = sepals$x, x2 = c("Petal.Length", "Petal.Width"))),
                     cancor_case("mtcars", spec("mtcars", x = c("disp", "hp", "drat", "wt"), x2 = c("mpg", "qsec")))))
ability <- spec("ability_cov", "covariance")
topic("factanal", list(fa("ability_1", ability, 1, 112), fa("ability_2", ability, 2, 112), fa("mtcars_3", spec("mtcars"), 3),
                       fa("swiss_2_heywood", ds$swiss, 2)))
topic("roc", list(roc_case("default_balance", spec("default", x = "balance", y = "default")), roc_case("birthwt_lwt", birthwt("lwt")),
                  roc_case("iris_sepal_length", iris_(c("versicolor", "virginica"), "Sepal.Length"))))

# Error of LDA and QDA on the training sample and, if n_test > 0, on a fresh one.
# predict() breaks near-ties between posteriors at random; argmax = TRUE takes the larger one.
monte_carlo <- function(runs, S2, n_test = 0, argmax = FALSE) {
  draw <- function(n) rbind(MASS::mvrnorm(n * 3 / 8, c(-3, 3), matrix(c(16, -2, -2, 9), 2)), MASS::mvrnorm(n * 5 / 8, c(5, 5), S2))
  labels <- function(n) factor(rep(1:2, n * c(3, 5) / 8))
  err <- function(fits, X) vapply(fits, function(f) {
    p <- predict(f, X); mean((if (argmax) max.col(p$posterior, "first") else p$class) != labels(nrow(X))) }, 0)
  t(replicate(runs, {
    X <- draw(800); fits <- list(MASS::lda(X, labels(800)), MASS::qda(X, labels(800)))
    if (n_test > 0) c(err(fits, X), err(fits, draw(n_test))) else err(fits, X)
  }))
}
mean_se <- function(v) c(mean(v), sd(v) / sqrt(length(v)))
mc_cases <- function(id, S2) list(
  case(paste0(id, "_100"), "worked", NULL, c("set.seed(123)", "e <- monte_carlo(100, S2)", "set.seed(123)", "a <- monte_carlo(100, S2, argmax = TRUE)"),
       lapply(list(lda_mean_se = mean_se(e[, 1]), qda_mean_se = mean_se(e[, 2]), difference_mean_se = mean_se(e[, 1] - e[, 2]),
                   difference_mean_with_argmax = mean(a[, 1] - a[, 2]), errors_per_run_lda_qda = round(e * 800)), info), list(S2 = S2), "MASS",
       "Training error. Each pair is a mean and its standard error; difference is LDA minus QDA. Digits depend on R's random stream."),
  case(paste0(id, "_large"), "worked", NULL, c("set.seed(1)", "e <- monte_carlo(4000, S2, 800)"),
       lapply(list(train_lda_mean_se = mean_se(e[, 1]), train_qda_mean_se = mean_se(e[, 2]), train_difference_mean_se = mean_se(e[, 1] - e[, 2]),
                   test_lda_mean_se = mean_se(e[, 3]), test_qda_mean_se = mean_se(e[, 4]), test_difference_mean_se = mean_se(e[, 3] - e[, 4]),
                   train_difference_sd_per_run = sd(e[, 1] - e[, 2])), info), list(S2 = S2), "MASS"))
topic("two_gaussians", c(
  list(da("sample_lda", "lda", gauss, max_rows = 50), da("sample_qda", "qda", gauss, max_rows = 50),
       case("training_errors", "worked", gauss, "e <- sapply(list(MASS::lda, MASS::qda), function(f) mean(predict(f(X, y), X)$class != y))",
            { agree(e, c(0.11875, 0.12)); list(lda = e[1], qda = e[2]) }, packages = "MASS"),
       case("bayes_error_equal_cov", "worked", NULL,
            c("d <- sqrt(mahalanobis(c(-3, 3), c(5, 5), matrix(c(16, -2, -2, 9), 2)))", "t <- log(5 / 3) / d"),
            list(distance = d, bayes_error = 3 / 8 * pnorm(t - d / 2) + 5 / 8 * pnorm(-t - d / 2)))),
  mc_cases("monte_carlo_equal_cov", matrix(c(16, -2, -2, 9), 2)), mc_cases("monte_carlo_unequal_cov", matrix(c(10, -2, -2, 5), 2))))

## ---- worked examples -----------------------------------------------------------
beta_blocker <- c("b <- read.csv('data/beta_blocker.csv')", "d <- c(-diff(b$mean1), -diff(b$mean2))",
                  "S <- matrix(colMeans(b[c('s11', 's12', 's12', 's22')]), 2)", "D2 <- sum(d * solve(S, d))",
                  "T2 <- 11 * 11 / 22 * D2", "Fstat <- T2 * 19 / (20 * 2)")
bb <- list(file = "data/beta_blocker.csv", kind = "summary")
with_data <- function(x, data) { x$data <- data; x }
fisher_rule <- c("g <- split(data.frame(X), y)", "m <- sapply(g, colMeans)", "W <- (cov(g[[1]]) + cov(g[[2]])) / 2",
                 "a <- solve(W, m[, 1] - m[, 2])", "a0 <- -sum(a * rowMeans(m))", "h <- drop(X %*% a) + a0")
topic("worked_examples", list(
  mvn_case("five_points_moments", five), pca("five_points_pca", five, FALSE), pca("five_points_princomp", five, FALSE, "n"),
  case("five_points_projection", "worked", five, c("fit <- prcomp(X)", "P <- fit$x[, 1] %o% fit$rotation[, 1]"),
       list(total_variance = sum(fit$sdev^2), centred_points_projected_on_pc1 = P)),
  pca("five_points_steep_pca", spec("five_points_steep"), FALSE),
  mvn_case("eight_points_moments", eight), pca("eight_points_cov", eight, FALSE), pca("eight_points_cor", eight, TRUE),
  case("projection", "worked", spec("three_points"), "t <- drop(X %*% a)", list(coordinates = t, residuals = X - t %o% a), list(a = c(3, -4) / 5)),
  cmds("five_points_cmdscale", five),
  case("five_points_cmdscale_steps", "worked", five,
       c("D2 <- as.matrix(dist(X))^2", "H <- diag(5) - 1 / 5", "B <- -H %*% D2 %*% H / 2", "f <- cmdscale(dist(X), 1)"),
       list(squared_distances = D2, B = B, coordinates_1d = signs(f), squared_distances_1d = as.matrix(dist(f))^2)),
  case("complex_modulus", "worked", NULL, "r <- Mod(4 + 5i)", list(modulus = r)),
  with_data(case("beta_blocker", "worked", NULL, beta_blocker,
       list(mean_difference = d, pooled_cov = S, D2 = D2, T2 = T2, F = Fstat, df = exact(c(2, 19)),
            p_value = pval(pf(Fstat, 2, 19, lower.tail = FALSE)), most_separating_direction = solve(S, d))), bb),
  case("iris_two_species_rule", "worked", sepals, fisher_rule, {
    wrong <- which((h > 0) != (y == "setosa")); D2 <- sum(a * (m[, 1] - m[, 2]))
    list(means = t(m), pooled_cov = W, coef = a, intercept = a0, confusion = exact(confusion(y, h <= 0)),
         training_error = length(wrong) / 100, misclassified_rows = exact(I(wrong - 1)), score_of_misclassified = near(I(h[wrong])),
         D2 = D2, plug_in_error = pnorm(-sqrt(D2) / 2)) }, note = "Setosa when coef . x + intercept > 0."),
  case("iris_lda_loo", "worked", iris_(), "cv <- MASS::lda(X, y, prior = rep(1, 3) / 3, CV = TRUE)",
       list(confusion = exact(confusion(y, cv$class)), error = mean(cv$class != y), misclassified_rows = exact(which(cv$class != y) - 1)),
       packages = "MASS", note = "Posteriors are in lda.json, case iris.")))

classifiers <- list(
  lda = function(A, m, B) predict(MASS::lda(A, m), B)$posterior[, 2] > 0.5,
  qda = function(A, m, B) predict(MASS::qda(A, m), B)$posterior[, 2] > 0.5,
  glm = function(A, m, B) drop(cbind(1, B) %*% suppressWarnings(glm.fit(cbind(1, A), m, family = binomial()))$coefficients) > 0,
  knn5 = function(A, m, B) class::knn(A, B, factor(m), 5) == "TRUE")
cv_case <- function(name, pcs, leak = FALSE) {
  separable <- name == "glm" && pcs == 0
  case(sprintf("cv_%s_%s%s", name, if (pcs) "3_pcs" else "30_features", if (leak) "_leaky" else ""), "wdbc_cv", wdbc,
       sprintf("r <- wdbc_cv(X, y, classifiers$%s, pcs, leak)", name),
       if (separable) lapply(r, info) else if (name == "knn5") c(lapply(r[1:5], near, 0, 5e-3), lapply(r[6], info)) else r,
       list(pcs = pcs, leak = leak), c("stats", "MASS", "class"),
       if (separable) "The training parts are separable, so no maximum-likelihood fit exists; these numbers reflect where glm stops.")
}
knn_split <- function(id, scaling)
  case(id, "worked", wdbc, c("tr <- wdbc_train", scaling, "pred <- class::knn(Z[tr, ], Z[-tr, ], y[tr], k = 5)"), {
    m <- confusion(y[-tr], pred)
    list(confusion = exact(m), labels = exact(pred), n_tied = info(sum(knn_tied(Z[tr, ], y[tr], Z[-tr, ], 5, FALSE))),
         accuracy = sum(diag(m)) / sum(m), precision = m[2, 2] / sum(m[, 2]), recall = m[2, 2] / sum(m[2, ]),
         f1 = 2 * m[2, 2] / (sum(m[, 2]) + sum(m[2, ]))) }, packages = "class", note = "Test rows in file order. M is the positive class.")
topic("wdbc", c(list(
  pca("pca", wdbc, TRUE, k = 5, max_rows = 20),
  case("headline_numbers", "worked", wdbc, c("v <- prcomp(X, scale. = TRUE)$sdev^2 / 30", "set.seed(2740)", "tr <- sample(569, 455)"),
       { agree(tr, wdbc_train); list(class_counts = exact(c(table(y))), first_three_proportion = sum(v[1:3]), train_rows = info(tr - 1)) }),
  knn_split("knn5_scaled_before_split", "Z <- scale(X)"),
  knn_split("knn5_scaled_on_train", "Z <- scale(X, colMeans(X[tr, ]), apply(X[tr, ], 2, sd))")),
  lapply(names(classifiers), cv_case, 0), lapply(names(classifiers), cv_case, 3),
  list(cv_case("knn5", 0, TRUE), cv_case("knn5", 3, TRUE), cv_case("lda", 3, TRUE))))
