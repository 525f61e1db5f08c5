"""What each source of a claim says, in a sentence of ours, for the report's index."""

YOURS = "Your claims"
SAYS = {
    "Theorem 3": "For a sparse vector, FEM never rises in training, and ends at s/n. It leaves "
    "open from which n this holds.",
    "Theorem 4": "For diagonal features, FEM never rises up to a time t*, by when its rate in n "
    "has improved from n^(−p/(p+q)) to n^(−p/(p+1)), up to a logarithm and a second term.",
    "Theorem 5": "Theorem 4 also holds with D further layers, which shrink its second term.",
    "Theorem 6": "Without noise, a single index's FEM never rises. Its excess decays exponentially "
    "after a time of at most log d + d^(r₀−1).",
    "Theorem 7": "With noise and n ≳ d^(2r₀), a single index does the same, down to an excess FEM "
    "of about (d/n)^min(α,1).",
    "Corollary 8": "A single index's final FEM is its direction's error plus its link's.",
    "Theorem 9": "Theorem 6 also holds for several indices.",
    "Theorem 10": "With noise, p indices reach an excess FEM of about p(dp/n)^min(α,1).",
    "Theorem 11": "Theorem 3 also holds under the empirical loss.",
    "Theorem 12": "Under the empirical loss, the FEM of diagonal features stays under a staircase, "
    "and ends at nearly the rate of Theorems 4 and 5.",
    "Path equivalence (section 3.2)": "As n grows, training on samples and training in the "
    "sequence model take the same path. This is a hypothesis, and no theorem.",
    "Equation (5)": "FEM stands for the least risk that its features reach when frozen.",
    "Equation (8)": "With fixed features, the risk on samples approaches the sequence model's.",
    "Poster, (1)": "Recovering the teacher takes at least n_c samples.",
    "Poster, (2)": "The best student of rank r is the teacher, cut to that rank and shifted.",
    "Poster, (3)": "The risk falls exponentially in n towards a plateau.",
    "Poster, section 5": "Correlation gathers the teacher's spectrum in a few eigenvalues.",
    "Poster, finding 1": "The teacher sets the rate at which the risk falls.",
    "Poster, finding 2": "A student of low rank levels off at a plateau.",
    "Poster, finding 3": "A correlated teacher is learned from fewer samples.",
    "Poster, finding 4": "At high rank and low correlation, the threshold of recovery is n_c.",
    "Ours": "Questions that neither source asks.",
    YOURS: "The claims under `numbers` in the configuration.",
}
# These assume no particular truth, weights or teacher.
OPEN_TO_VARIANTS = ("Path equivalence (section 3.2)", "Equation (5)", "Poster, (2)", "Ours")
SYMBOLS = {
    "n, d, σ": "the number of samples, the input's dimension, and the label noise's deviation",
    "FEM": "the feature error measure: roughly the least risk of a linear model on the features",
    "p, q, γ": "a diagonal truth's smoothness and misalignment, and the decay of the weights",
    "D, t*, c": "a diagonal model's extra layers, the theorems' stopping time, and its constant",
    "D, S, H": "in a comparison, the energy distance between two laws; D over the mean error; and "
    "D over twice the mean distance between the two sets of runs",
    "r₀, m₀, α": "the degree of a link's first Hermite term, for one index and for several; and "
    "the link's smoothness. For several indices, p is their number",
    "r, m*, φ": "a quadratic student's rank, its teacher's neurons, and their correlation",
    "n_c": "the poster's threshold of recovery: d(m*+1) − m*(m*+1)/2, or d(d+1)/2 from m* = d on",
}
