# What makes a teacher compressible?
experiments:
  power law:
    model: model.py
    losses: [empirical]
    n: [200, 300, 450, 700, 1000, 1500]
    runs: 5
    time: {points: 1}
    training: {method: scaled_lbfgs}
    parameters: {d: 40, m_star: 24, r: [2, 6], alpha: [0.5, 1, 2], tangent_fem: false}

figures:
  power_law_teacher: {kind: poster_risk, experiments: [power law], title: Teachers with a power-law spectrum}
