# Every figure of config.yaml from a few small runs: a check that everything works.

about: >-
  This is the small version, from a few runs and small networks: it shows that everything works,
  and decides no claim. `make paper` or the preset `papers` draws the figures at their full size.

experiments:
  diagonal: &paths
    model: diagonal
    losses: [empirical, sequence]
    n: [200, 800]
    runs: 8
    time: {points: 12}
    save: [coefficients]
    coupled: true
  fixed: {<<: *paths, model: fixed}
  single_index: {<<: *paths, model: single_index}
  sparse: {<<: *paths, model: sparse, n: [50, 100], losses: [sequence], save: [], coupled: false}

  rates: &rates
    model: diagonal
    losses: [sequence]
    n: [1e3, 1e4, 1e5]
    runs: 4
    time: {start: 5, points: 12}
    parameters: {c: 8, tail: sampled}
  rates_fixed: {<<: *rates, model: fixed}
  depth: {<<: *paths, n: [250, 500], runs: 4, parameters: {depth: [0, 1]}, save: []}

  single_dynamics: &dynamics
    model: single_index
    losses: [population, sequence]
    n: [1e4, 1e6]
    runs: 8
    time: {stop: 1000, points: 30}
    parameters: {d: 6}
  multi_dynamics: {<<: *dynamics, model: multi_index}
  single_escape: &escape
    model: single_index
    losses: [population]
    n: [1e4]
    runs: 8
    time: {stop: 1e6, points: 40}
    parameters: {d: [8, 16, 32], r0: [1, 2]}
  multi_escape: {<<: *escape, model: multi_index, parameters: {d: [8, 16, 32]}}
  factor: {<<: *dynamics, losses: [sequence], n: [1e6], parameters: {d: [4, 8], degree: 2}}
  critical:
    model: single_index
    losses: [sequence]
    n: [4, 32, 256]
    runs: 8
    time: {stop: 1000, points: 1}
    parameters: {d: [8, 16], degree: 1, sigma: 1, start: common}
  smoothness:
    <<: *rates
    model: single_index
    time: {points: 1}
    parameters: {d: 5, degree: 8, gamma: 1.25, alpha: [0.5, 2], infinite_link: true}
  transition:
    <<: *rates
    model: single_index
    n: {ratio: [0.02, 1, 50], per: d, power: 3}
    time: {stop: 5000, points: 1}
    parameters: {d: [16, 32], degree: 1, gamma: 8, sigma: 1, infinite_link: true}
  diagonal_frozen: {<<: *paths, losses: [sequence], save: [frozen_risk]}

  fluctuations: &fluctuations
    model: diagonal
    losses: [empirical, sequence, corrected]
    n: [2000]
    runs: 8
    time: {start: 0.1, stop: 100, points: 6}
    parameters: {sigma: 0.3, J: 64, cut_truth: true}
    save: [coefficients]
  fluctuations_null: {<<: *fluctuations, losses: [empirical], replicate: 1}
  fluctuations_control:
    {<<: *fluctuations, losses: [sequence], parameters: {sigma: 0.6, J: 64, cut_truth: true}}

  quadratic: &quadratic
    model: quadratic
    losses: [empirical]
    n: [10, 20, 30, 200]
    runs: 3
    time: {points: 1}
    parameters: {d: 8, m_star: 4, r: [2, 8], phi: [0, 0.8]}
  poster:
    <<: *quadratic
    n: [45, 90, 135, 165, 200, 270]
    runs: 2
    tolerance: 1e-3
    training: {method: scaled_lbfgs}
    parameters: {d: 20, m_star: 12, r: [2, 6, 12], phi: [0, 0.5, 0.8], tangent_fem: false}
  quadratic_plateau:
    {<<: *quadratic, losses: [population], n: [100], parameters: {d: 8, m_star: 4, r: [1, 2, 3]}}
  quadratic_recovery:
    {<<: *quadratic, n: [6, 14, 26], parameters: {d: 6, r: 6, phi: 0, m_star: [1, 8]}}
  quadratic_paths:
    <<: *quadratic
    n: [40, 200]
    time: {start: 0.03, stop: 300, points: 12}
    parameters: {d: 8, m_star: 4, r: 2}

figures:
  paper_figure_2: {experiments: [diagonal, single_index]}
  paper_figure_3: {experiments: [fixed, diagonal, single_index]}
  paper_figure_4: {experiments: [diagonal, single_index]}
  poster_spectrum: {experiments: [poster]}
  poster_risk: {experiments: [poster]}

  fem_decay: {experiments: [single_index]}
  path_equivalence: {experiments: [diagonal, single_index]}
  fem_equivalence: {experiments: [diagonal, single_index]}
  sparse_recovery: {experiments: [sparse]}
  convergence_rates: {experiments: {rates: rates, oracle: [rates, rates_fixed]}}
  printed_rate: {experiments: [rates]}
  monotonicity: {experiments: [depth]}
  published_rates: {kind: oracle_risk, experiments: [rates]}
  depth: {experiments: [depth]}
  staircase: {experiments: [depth]}
  index_dynamics: {experiments: [single_dynamics, multi_dynamics]}
  escape_time: {experiments: [single_escape, multi_escape]}
  index_factors: {experiments: {dimension: factor}}
  index_sample_complexity: {experiments: [critical]}
  link_smoothness: {experiments: [smoothness]}
  link_transition: {experiments: [transition]}
  risk_equivalence:
    experiments: {ratios: [fixed, diagonal, single_index], frozen: diagonal_frozen}
  fluctuation_equivalence:
    experiments: {reference: fluctuations, compared: [fluctuations_null, fluctuations_control]}
  teacher_spectrum: {experiments: [poster]}
  quadratic_sample_complexity: {experiments: [quadratic]}
  rank_plateau: {experiments: [quadratic_plateau]}
  rank_tradeoff: {experiments: [quadratic]}
  compression: {experiments: [quadratic]}
  recovery_threshold: {experiments: [quadratic_recovery]}
  quadratic_fem: {experiments: [quadratic_paths]}
