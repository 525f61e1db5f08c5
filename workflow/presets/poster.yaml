# The poster at its own size, d = m = 200 and m* = 120, where n_c = 16,940.
# Time counts iterations. A run that reaches the last one is counted as stuck.

experiments:
  teachers: # only the teachers are wanted, so the students hardly train
    model: quadratic
    losses: [population]
    n: [1]
    runs: 20
    time: {stop: 1, points: 1}
    training: {method: scaled_lbfgs}
    parameters:
      {d: 200, m_star: 120, r: 1, phi: [0, 0.5, 0.8, 0.95], tangent_fem: false, stop_early: false}

  # Claims are judged on ten teachers.
  quadratic: &poster
    model: quadratic
    losses: [empirical]
    n: [4000, 7000, 10500, 14500, 17500, 20000, 23000, 27000]
    runs: 10
    time: {stop: 2000, points: 1}
    tolerance: 3e-3 # it ends within a few percent of the converged risk
    training: {method: scaled_lbfgs}
    parameters: {d: 200, m_star: 120, r: [20, 60], phi: [0, 0.8], tangent_fem: false}
  full_rank: # steps of 4.5% of n_c, where (1) and the prediction part
    <<: *poster
    n: [16940, 17700, 18450, 19200]
    parameters: {d: 200, m_star: 120, r: 200, phi: 0, tangent_fem: false}
  spare_ranks: # steps of 2% of n_c
    <<: *poster
    n: [16600, 16940, 17280]
    parameters: {d: 200, m_star: 120, r: [120, 121], phi: 0, tangent_fem: false}
  quadratic_plateau:
    model: quadratic
    losses: [population]
    n: [1000]
    runs: 10
    time: {points: 1}
    training: {method: scaled_lbfgs}
    parameters: {d: 200, m_star: 120, r: [5, 20, 60, 100], phi: [0, 0.5, 0.8], tangent_fem: false}

  # Two teachers fill in the figure.
  middle_correlation:
    <<: *poster
    runs: 2
    parameters: {d: 200, m_star: 120, r: [20, 60], phi: 0.5, tangent_fem: false}
  high_ranks:
    <<: *poster
    n: [4000, 8500, 12500, 15500, 17700, 20000]
    runs: 2
    parameters: {d: 200, m_star: 120, r: [120, 200], phi: [0, 0.5, 0.8], tangent_fem: false}

  # Both trainers, where the flow is affordable.
  small:
    model: quadratic
    losses: [empirical]
    n: [40, 80, 120, 160, 210, 300, 500, 1000]
    runs: 20
    time: {stop: 1e7, points: 1}
    training: {method: [flow, scaled_lbfgs]}
    parameters: {d: 20, m_star: 12, r: [4, 8], phi: [0, 0.5], tangent_fem: false}

  # The threshold of recovery at m*/d = 1/12 and 1/2.
  narrow_48: &recovery
    model: quadratic
    losses: [empirical]
    n: [230, 285, 305, 325, 345]
    runs: 10
    time: {stop: 5000, points: 1}
    training: {method: scaled_lbfgs}
    parameters: {d: 48, r: 48, m_star: 4, phi: 0, tangent_fem: false}
  wide_48:
    <<: *recovery
    n: [900, 950, 1000, 1050]
    parameters: {d: 48, r: 48, m_star: 24, phi: 0, tangent_fem: false}

figures:
  poster_spectrum: {experiments: [teachers]}
  poster_risk: {experiments: [quadratic, middle_correlation, high_ranks, full_rank]}
  teacher_spectrum: {experiments: [teachers]}
  quadratic_sample_complexity: {experiments: [quadratic]}
  rank_plateau: {experiments: [quadratic_plateau]}
  rank_tradeoff: {experiments: [quadratic]}
  recovery_threshold: {experiments: [narrow_48, wide_48, spare_ranks, full_rank]}
  quadratic_trainers: {experiments: [small]}
