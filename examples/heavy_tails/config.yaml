# Does path equivalence survive heavy tails?
experiments:
  Gaussian: &settings
    model: diagonal
    n: [100, 400, 1600, 6400]
    runs: 100
    coupled: true
    time: {points: 12}
    save: [coefficients]
    parameters: {J: 64, cut_truth: true}
  Student: {<<: *settings, model: model.py}

figures:
  heavy_tails: {kind: path_equivalence, experiments: [Gaussian, Student]}

numbers:
  risk ratio:
    function: analysis.py:risk_ratio
    experiments: [Gaussian, Student]
    claim: {says: The two losses end within 10% in risk, between: [0.9, 1.1]}
