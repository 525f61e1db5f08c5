# Every study, from just enough runs and grid points for verdicts.
style: {dpi: 40, formats: [pdf, png]}
experiments:
  diagonal: &paths
    model: diagonal
    losses: [empirical, sequence]
    n: [250, 500, 1000, 2000]
    runs: 40
    coupled: true
    time: {points: 9}
    save: [coefficients]
  fixed: {<<: *paths, model: fixed}
  single_index: {<<: *paths, model: single_index, runs: 40, parameters: {d: 5, degree: 3}}
  sparse: {model: sparse, n: [50, 100], runs: 40, time: {points: 9}, parameters: {signal: [0.25, 1]}}
  rates: &rates
    model: diagonal
    losses: [sequence]
    n: [1e4, 1e5, 1e6, 1e7]
    runs: 10
    time: {points: 1}
    parameters: {p: 2, q: 3, tail: sampled}
  untrained: {<<: *rates, time: {stop: 1e-6, points: 1}, parameters: {tail: sampled}}
  far_past: {<<: *rates, n: [1e3, 1e4], runs: 30, time: {start: 5, points: 16}, parameters: {c: 12, tail: sampled}}
  constants: {<<: *rates, time: {start: 5, points: 9}, parameters: {c: [2, 4], tail: sampled}}
  oracle: &oracle {<<: *rates, n: [1e3, 3e3, 1e4, 3e4], time: {start: 5, points: 9}, parameters: {c: 8, tail: sampled}}
  oracle_fixed: {<<: *oracle, model: fixed}
  depth_rates: {<<: *rates, parameters: {p: 4, q: 4, gamma: [1.1, 2.5], depth: [0, 1], tail: sampled}}
  depth_paths: {<<: *paths, runs: 10, parameters: {depth: 1}, save: []}
  single_dynamics: &dynamics
    model: single_index
    losses: [population, sequence]
    n: [1e5, 1e6, 1e7, 1e8]
    runs: 40
    time: {stop: 3000, points: 60}
    parameters: {d: 5, degree: 3}
  multi_dynamics: {<<: *dynamics, model: multi_index, parameters: {d: 4}}
  single_escape: &escape
    model: single_index
    losses: [population]
    n: [1e4]
    runs: 20
    time: {stop: 1e7, points: 50}
    parameters: {d: [16, 64, 256, 1024], r0: [1, 2]}
  multi_escape: {<<: *escape, model: multi_index, parameters: {d: [8, 16, 32, 64]}}
  factor: &factor {<<: *dynamics, losses: [sequence], n: [1e8], time: {stop: 3000, points: 1}, parameters: {d: [8, 12, 16, 24], degree: 2}}
  indices: {<<: *factor, model: multi_index, runs: 10, parameters: {d: 8, p: [1, 2, 3, 4], degree: 2}}
  critical:
    model: single_index
    losses: [sequence]
    n: {ratio: [0.5, 1, 2, 4], per: d}
    runs: 20
    time: {stop: 1000, points: 1}
    parameters: {d: [8, 12, 16, 24], degree: 1, sigma: 1}
  smoothness:
    <<: *rates
    model: single_index
    time: {stop: 100, points: 1}
    parameters: {d: 4, degree: 8, gamma: 1.25, alpha: [0.5, 2], infinite_link: true}
  transition:
    <<: *rates
    model: single_index
    n: {ratio: [0.1, 1, 10], per: d, power: 3}
    time: {stop: 5000, points: 1}
    parameters: {d: [32, 64, 128, 256], degree: 1, gamma: 8, sigma: 1, infinite_link: true}
  frozen: {<<: *paths, n: [250], losses: [sequence], save: [frozen_risk]}
  fluctuations: &fluctuations
    model: fixed
    losses: [empirical, sequence, corrected]
    n: [2000]
    runs: 100
    time: {start: 0.1, stop: 100, points: 4}
    parameters: {sigma: 0.3, J: 32, cut_truth: true}
    save: [coefficients]
  copy: {<<: *fluctuations, losses: [empirical], replicate: 1}
  noisier: {<<: *fluctuations, losses: [sequence], parameters: {sigma: 0.9, J: 32, cut_truth: true}}
  quadratic: &quadratic
    model: quadratic
    losses: [empirical]
    n: [6, 10, 14, 18, 22, 28, 100, 400]
    runs: 10
    time: {points: 1}
    parameters: {d: 7, m_star: 4, r: [2, 7], phi: [0, 0.6]}
  poster: {<<: *quadratic, n: [150, 400], runs: 2, tolerance: 1e-9, training: {method: scaled_lbfgs}, parameters: {d: 12, m_star: 7, r: [3, 7], phi: [0, 0.6], precision: double}}
  plateau: {<<: *quadratic, losses: [population], n: [100], parameters: {d: 7, m_star: 4, r: [1, 2, 3]}}
  recovery: {<<: *quadratic, n: [4, 7, 10, 13, 16, 20], parameters: {d: 5, r: 5, phi: 0, m_star: [1, 3, 6]}}
  quadratic_paths: {<<: *quadratic, n: [200], time: {start: 0.03, stop: 300, points: 9}, parameters: {d: 7, m_star: 4, r: 2}}
  both_trainers: {<<: *quadratic, n: [14, 100, 400], training: {method: [flow, lbfgs]}, parameters: {d: 7, m_star: 4, r: 2}}
  flow: &flow {model: diagonal, losses: [empirical], n: [250, 500, 1000, 2000], runs: 40, time: {points: 3}, parameters: {J: 64, cut_truth: true}}
  steps: {<<: *flow, training: {method: gd, step: [0.3, 3]}}
figures:
  lines: {kind: curves, experiments: [steps], x: n, y: risk, hue: step_size}
  scatter: {kind: curves, experiments: [steps], x: fem, y: risk}
  phases: {kind: heatmap, experiments: [steps], x: n, y: step_size, value: risk}
  optimisers: {experiments: [flow, steps]}
  quadratic_trainers: {experiments: [both_trainers]}
  stopping_time: {experiments: [constants]}
  printed_rate: {experiments: [rates, depth_paths]}
  best_time: {experiments: [oracle]}
  monotonicity: {experiments: [diagonal, far_past]}
  index_factors: {experiments: {dimension: factor, indices: indices}}
  stopped: {kind: convergence_rates, experiments: {rates: untrained}}
  paper_figure_2: {experiments: [diagonal, single_index]}
  paper_figure_3: {experiments: [fixed, diagonal, single_index]}
  paper_figure_4: {experiments: [diagonal, single_index]}
  poster_spectrum: {experiments: [poster]}
  poster_risk: {experiments: [poster]}
  fem_decay: {experiments: [diagonal, single_index]}
  path_equivalence: {experiments: [fixed, diagonal, single_index]}
  fem_equivalence: {experiments: [diagonal, single_index]}
  sparse_recovery: {experiments: [sparse]}
  convergence_rates: {experiments: {rates: rates, oracle: [oracle_fixed, oracle]}}
  published_rates: {kind: oracle_risk, experiments: [oracle]}
  depth: {experiments: [depth_rates]}
  staircase: {experiments: [depth_paths]}
  index_dynamics: {experiments: [single_dynamics, multi_dynamics]}
  escape_time: {experiments: [single_escape, multi_escape]}
  index_sample_complexity: {experiments: [critical]}
  link_smoothness: {experiments: [smoothness]}
  link_transition: {experiments: [transition]}
  risk_equivalence: {experiments: {ratios: [fixed, diagonal, single_index], frozen: frozen}}
  fluctuation_equivalence: {experiments: {reference: fluctuations, compared: [copy, noisier]}}
  teacher_spectrum: {experiments: [quadratic]}
  quadratic_sample_complexity: {experiments: [quadratic]}
  rank_plateau: {experiments: [plateau]}
  rank_tradeoff: {experiments: [quadratic]}
  compression: {experiments: [quadratic]}
  recovery_threshold: {experiments: [recovery]}
  quadratic_fem: {experiments: [quadratic_paths]}
  overview: {experiments: [diagonal]}
