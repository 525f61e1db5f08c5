# The poster at its own size, d = m = 200 and m* = 120, where n_c = 16,940.
# For L-BFGS, time counts iterations. A run that reaches the last one is counted as stuck.

block: 5

experiments:
  teachers: # only the teachers are wanted, so the students hardly train
    model: quadratic
    losses: [population]
    n: [1]
    runs: 20
    block: 20
    time: {stop: 1, points: 1}
    training: {method: lbfgs}
    parameters: {d: 200, m_star: 120, r: 1, phi: [0, 0.5, 0.8, 0.95], tangent_fem: false, stop_early: false}
  quadratic:
    model: quadratic
    losses: [empirical]
    n: [4000, 7000, 10500, 14500, 17500, 20000, 23000, 27000]
    runs: 10
    time: {stop: 500, points: 1}
    tolerance: 1e-4
    training: {method: lbfgs}
    parameters:
      {d: 200, m_star: 120, r: [5, 10, 20], phi: [0, 0.5, 0.8], tangent_fem: false, precision: single}
  quadratic_plateau:
    model: quadratic
    losses: [population]
    n: [1000]
    runs: 10
    time: {stop: 4000, points: 1}
    training: {method: lbfgs}
    parameters: {d: 200, m_star: 120, r: [5, 10, 20], phi: [0, 0.5, 0.8], tangent_fem: false}
  full_rank:
    model: quadratic
    losses: [empirical]
    n: [15500, 21000]
    runs: 10
    block: 2
    time: {stop: 900, points: 1}
    training: {method: lbfgs}
    parameters: {d: 200, m_star: 120, r: 200, phi: 0, tangent_fem: false, precision: single}

  # Both trainers, where the flow is affordable.
  small:
    model: quadratic
    losses: [empirical]
    n: [40, 80, 120, 160, 210, 300, 500, 1000]
    runs: 20
    block: 20
    time: {stop: 1e7, points: 1}
    training: {method: [flow, lbfgs]}
    parameters: {d: 20, m_star: 12, r: [4, 8], phi: [0, 0.5], tangent_fem: false}

  # The threshold of recovery against d, at m*/d = 1/12 and 1/2.
  narrow_12: &recovery
    model: quadratic
    losses: [empirical]
    n: [12, 16, 20, 22, 24, 27, 30, 36]
    runs: 20
    block: 20
    time: {stop: 3000, points: 1}
    training: {method: lbfgs}
    parameters: {d: 12, r: 12, m_star: 1, phi: 0, tangent_fem: false}
  narrow_24:
    <<: *recovery
    n: [62, 69, 76, 83, 90, 97]
    parameters: {d: 24, r: 24, m_star: 2, phi: 0, tangent_fem: false}
  narrow_48:
    <<: *recovery
    n: [230, 285, 305, 325, 345]
    runs: 10
    parameters: {d: 48, r: 48, m_star: 4, phi: 0, tangent_fem: false}
  wide_12:
    <<: *recovery
    n: [54, 58, 62, 66, 70, 76]
    parameters: {d: 12, r: 12, m_star: 6, phi: 0, tangent_fem: false}
  wide_24:
    <<: *recovery
    n: [215, 234, 246, 258, 275]
    runs: 10
    parameters: {d: 24, r: 24, m_star: 12, phi: 0, tangent_fem: false}
  wide_48:
    <<: *recovery
    n: [900, 950, 1000, 1050]
    runs: 10
    parameters: {d: 48, r: 48, m_star: 24, phi: 0, tangent_fem: false}

figures:
  teacher_spectrum: {experiments: [teachers]}
  quadratic_sample_complexity: {experiments: [quadratic]}
  rank_tradeoff:
    experiments: {plateau: quadratic_plateau, trained: quadratic}
    target: 3 # risk over Var f*
  recovery_threshold:
    experiments: [narrow_12, narrow_24, narrow_48, wide_12, wide_24, wide_48, full_rank]
  quadratic_trainers: {experiments: [small]}
  small_sample_complexity: {kind: quadratic_sample_complexity, experiments: [small]}
