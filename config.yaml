# Every experiment and figure of both papers. Neither paper states its settings: these are ours.
# docs/configuration.md lists the keys, and `afp list` each model's parameters and defaults.

seed: 0

experiments:
  # ---- Li and Lin's Figures 2 to 4. Coupled runs share their start and their label noise.
  # Little noise and a common start narrow each law, so that 200 runs resolve their distance.
  paper_fixed: &paper
    model: fixed
    losses: [empirical, sequence]
    n: [200, 800, 3200]
    runs: 200
    coupled: true
    time: {stop: 100, points: 24}
    parameters: {p: 2, q: 3, gamma: 2, sigma: 0.25}
    save: [coefficients]
  paper_diagonal:
    <<: *paper
    model: diagonal
    time: {points: 24}
    parameters: {p: 2, q: 3, gamma: 2, sigma: 0.25, c: 4}
  paper_single_index:
    <<: *paper
    model: single_index
    time: {start: 0.3, stop: 100, points: 40}
    parameters: {d: 10, degree: 4, gamma: 0.5, sigma: 0.5, start: common}

  # ---- The poster's two figures, at its own size. The `poster` preset is the thorough version.
  teachers: # only the teachers are wanted, so the students hardly train
    model: quadratic
    losses: [population]
    n: [1]
    runs: 20
    time: {stop: 1, points: 1}
    training: {method: scaled_lbfgs}
    parameters:
      {d: 200, m_star: 120, r: 1, phi: [0, 0.5, 0.8, 0.95], tangent_fem: false, stop_early: false}
  poster:
    model: quadratic
    losses: [empirical]
    n: [4000, 8500, 12500, 15500, 18500, 25000]
    runs: 2
    time: {stop: 2000, points: 1}
    tolerance: 3e-3 # it ends within a few percent of the converged risk
    training: {method: scaled_lbfgs}
    parameters: {d: 200, m_star: 120, r: [20, 60, 120], phi: [0, 0.5, 0.8], tangent_fem: false}

  # ---- Path equivalence (section 3.2), judged beside a control
  diagonal:
    model: diagonal
    losses: [empirical, sequence]
    n: [250, 1000, 4000, 16000]
    runs: 100
    coupled: true
    parameters: {p: 2, q: 3, gamma: 2, sigma: 1, c: 4}
  single_index:
    model: single_index
    losses: [empirical, sequence]
    n: [200, 800, 3200, 12800]
    runs: 500
    coupled: true
    parameters: {d: 10, degree: 4, gamma: 0.5, sigma: 0.5}
    save: [coefficients]
  single_index_common_start:
    model: single_index
    losses: [empirical, sequence]
    n: [200, 800, 3200, 12800]
    runs: 100
    coupled: true
    parameters: {d: 10, degree: 4, gamma: 0.5, sigma: 0.5, start: common}
  # Coefficient paths of the cosine models are large, so these two stop at n = 4000.
  fixed_paths:
    model: fixed
    losses: [empirical, sequence]
    n: [250, 1000, 4000]
    runs: 400
    coupled: true
    time: {stop: 100, points: 10}
    parameters: {p: 2, q: 3, gamma: 2, sigma: 1}
    save: [coefficients]
  diagonal_paths:
    model: diagonal
    losses: [empirical, sequence]
    n: [250, 1000, 4000]
    runs: 200
    coupled: true
    time: {points: 10}
    parameters: {p: 2, q: 3, gamma: 2, sigma: 1, c: 4}
    save: [coefficients]

  # ---- Theorems 3 and 11, which ask for no size of the signal
  sparse:
    model: sparse
    losses: [empirical, sequence]
    n: [100, 400, 1600]
    runs: 60
    time: {points: 16}
    parameters: {s: 5, signal: [0.25, 1]}

  # ---- Theorem 4. Coordinates beyond the truncation are sampled, not dropped.
  rates:
    model: diagonal
    losses: [sequence]
    n: [1e4, 1e5, 1e6, 1e7, 1e8]
    runs: 40
    time: {points: 1} # t = 0 and t*
    parameters: {p: [2, 4], q: [2, 3], gamma: 2, c: 4, tail: sampled}
  # These two train past the best stopping time.
  oracle_adaptive: &oracle
    model: diagonal
    losses: [sequence]
    n: [1e3, 1e4, 1e5, 1e6, 1e7]
    runs: 20
    time: {start: 5, points: 30}
    parameters: {p: [2, 4], q: 3, gamma: 2, c: 11, tail: sampled}
  oracle_fixed:
    <<: *oracle
    model: fixed
    parameters: {p: [2, 4], q: 3, gamma: 2, c: 20, tail: sampled}
  # These check the prediction without sampling, by which the printed rate is judged.
  fast_decay:
    model: diagonal
    losses: [sequence]
    n: [1e3, 1e4, 1e5, 1e6, 1e7]
    runs: 200
    time: {points: 1}
    parameters: {p: 2, q: 3, gamma: 2, c: 4, depth: [0, 1], tail: sampled}
  # The grid of Li and Lin (2024), appendix C.
  published_rates:
    model: diagonal
    losses: [sequence]
    n: [2000, 2500, 3000, 3500, 4000]
    runs: 50
    time: {start: 10, points: 20}
    parameters: {p: [1, 3], q: [1, 1.5, 2], gamma: 2, c: 7, tail: sampled}

  # ---- Theorems 5 and 12. Depth shows in the rate only when the weights decay slowly.
  depth_rates:
    model: diagonal
    losses: [sequence]
    n: [1e4, 1e5, 1e6, 1e7, 1e8]
    runs: 20
    time: {points: 1}
    parameters: {p: 4, q: 4, gamma: [1.1, 2.5], c: 4, depth: [0, 1, 2], tail: sampled}
  depth_empirical:
    model: diagonal
    losses: [empirical]
    n: [3000, 6000, 12000, 24000, 48000]
    runs: 10
    time: {start: 2, points: 40}
    parameters: {p: 2, q: 3, gamma: 2, c: 4, depth: [0, 1]}
  # These two train far past the t* that is judged.
  monotone: &monotone
    model: diagonal
    losses: [sequence]
    n: [1e3, 1e4, 1e5]
    runs: 60
    time: {start: 5, points: 32}
    parameters: {p: 2, q: 3, gamma: 2, c: 12, tail: sampled}
  depth_monotone:
    <<: *monotone
    parameters: {p: 4, q: 4, gamma: 1.1, c: 8, depth: [0, 1, 2], tail: sampled}

  # ---- Theorems 6, 7, 9 and 10. Every n lies inside their regimes.
  single_dynamics: &dynamics
    model: single_index
    losses: [population, sequence]
    n: [1e4, 1e5, 1e6, 1e7, 1e8]
    runs: 100
    time: {start: 0.1, stop: 1e5, points: 150}
    parameters: {d: 8, r0: [1, 2]}
  multi_dynamics:
    <<: *dynamics
    model: multi_index
    parameters: {d: 6, p: 2}
  single_escape:
    model: single_index
    losses: [population]
    n: [1e4] # sets only FEM's noise level
    runs: 100
    time: {start: 0.5, stop: 1e10, points: 150}
    parameters: {d: [16, 64, 256, 1024, 4096], r0: [1, 2, 3]}
  multi_escape:
    model: multi_index
    losses: [population]
    n: [1e4]
    runs: 100
    time: {start: 0.5, stop: 1e11, points: 150}
    parameters: {d: [8, 16, 32, 64, 128], p: 2, m0: [2, 4]}

  single_factor: &factor
    model: single_index
    losses: [sequence]
    n: [1e10]
    runs: 200
    time: {stop: 3000, points: 1}
    parameters: {d: [16, 32, 64, 96], degree: 2}
  multi_factor: {<<: *factor, model: multi_index, parameters: {d: [16, 24, 40, 64], degree: 2}}
  multi_indices: {<<: *factor, model: multi_index, runs: 40, parameters: {d: 12, p: [2, 3, 4, 5], degree: 2}}

  # ---- The critical n for the link H_r0, from the theorem's uniform start
  critical_1: &critical
    model: single_index
    losses: [sequence]
    n: {ratio: [0.8, 1.1, 1.5, 2.1], per: d}
    runs: 60
    time: {stop: 1e5, points: 1}
    parameters: {d: [16, 32, 64, 128], r0: 1, degree: 1, sigma: 1}
  critical_2:
    <<: *critical
    n: {ratio: [0.2, 0.8, 3.2, 12.8], per: d, power: 2}
    runs: 200
    parameters: {d: [6, 12, 24, 48, 96], r0: 2, degree: 2, sigma: 1}
  critical_3:
    <<: *critical
    n: {ratio: [0.03, 0.15, 0.75, 3.75], per: d, power: 3}
    runs: 200
    parameters: {d: [5, 8, 13, 21, 34], r0: 3, degree: 3, sigma: 1}
  # Corollary 8. Degrees past 8 have weights below 2e-5 and would hardly move by t = 100.
  smoothness:
    model: single_index
    losses: [sequence]
    n: [1e3, 1e4, 1e5, 1e6, 1e7]
    runs: 100
    time: {stop: 100, points: 1}
    parameters: {d: 5, degree: 8, gamma: 1.25, alpha: [0.25, 0.5, 0.7, 2], infinite_link: true}
  # Its transition needs a large d. These weights decay so fast that only degree 1 trains.
  transition:
    model: single_index
    losses: [sequence]
    n: {ratio: [0.04, 0.2, 1, 5], per: d, power: 3}
    runs: 20
    time: {stop: 5000, points: 1}
    parameters:
      {d: [48, 96, 192, 384], degree: 1, gamma: 8, sigma: 1, alpha: [0.5, 1, 2], infinite_link: true}

  # ---- Equations (8) and (5)
  fixed:
    model: fixed
    losses: [empirical, sequence, population]
    n: [250, 1000, 4000, 16000]
    runs: 200
    time: {points: 1}
    parameters: {p: 2, q: 3, gamma: 2, sigma: 1, c: 1}
  diagonal_frozen: &frozen
    model: diagonal
    losses: [sequence]
    n: [250, 1000, 4000]
    runs: 40
    time: {points: 20}
    save: [frozen_risk]
  single_index_frozen:
    <<: *frozen
    model: single_index
    n: [200, 800, 3200]

  # ---- Our question: do the losses also fluctuate alike? The corrected loss needs J well below n.
  fixed_fluctuations: &fluctuations
    model: fixed
    losses: [empirical, sequence, corrected]
    n: [2000, 6000, 16000]
    runs: 400
    time: {start: 0.1, stop: 100, points: 10}
    parameters: {sigma: 0.3, J: 128, cut_truth: true}
    save: [coefficients]
  fixed_null: &null_copy
    <<: *fluctuations
    losses: [empirical]
    replicate: 1
  fixed_control: &control
    <<: *fluctuations
    losses: [sequence]
    parameters: {sigma: 0.6, J: 128, cut_truth: true}
  diagonal_fluctuations: {<<: *fluctuations, model: diagonal}
  diagonal_null: {<<: *null_copy, model: diagonal}
  diagonal_control: {<<: *control, model: diagonal}

  # ---- The poster's claims at a small size. Here n_c = 399.
  quadratic: &quadratic
    model: quadratic
    losses: [empirical]
    n: [40, 90, 150, 220, 290, 350, 400, 500, 1000, 2000]
    runs: 10
    time: {points: 1}
    tolerance: 1e-4
    training: {method: scaled_lbfgs}
    parameters: {d: 30, m_star: 18, r: [3, 9, 30], phi: [0, 0.5, 0.8], tangent_fem: false}
  low_ranks: # it takes many teachers to tell one law from another
    <<: *quadratic
    n: [90, 140, 190, 240, 290, 350, 500, 800, 1600, 3200, 6400]
    runs: 32
    parameters: {d: 30, m_star: 18, r: [3, 9], phi: [0, 0.8], tangent_fem: false}
  # The threshold of recovery, against the student's rank. The poster has m*/d = 0.6. Each grid starts
  # below n_c, so that a recovery there would show.
  narrow_teacher: &recovery
    model: quadratic
    losses: [empirical]
    n: [84, 100, 110, 118, 128, 140, 152, 166] # n_c = 114
    runs: 16
    time: {stop: 3000, points: 1}
    training: {method: scaled_lbfgs}
    parameters: {d: 30, m_star: 3, r: [3, 4, 6, 30], phi: 0, tangent_fem: false}
  middle_teacher:
    <<: *recovery
    n: [230, 242, 251, 259, 272, 288, 304, 321] # n_c = 255
    parameters: {d: 30, m_star: 9, r: [9, 10, 12, 30], phi: 0, tangent_fem: false}
  posters_teacher:
    <<: *recovery
    n: [375, 387, 393, 399, 405, 411, 420, 430] # n_c = 399
    parameters: {d: 30, m_star: 18, r: [18, 19, 21, 30], phi: 0, tangent_fem: false}
  wide_teacher:
    <<: *recovery
    n: [198, 206, 209, 210, 213] # n_c = 210
    parameters: {d: 20, m_star: 40, r: 20, phi: 0, tangent_fem: false}
  # These two are about the flow: where it ends, and its path.
  quadratic_plateau:
    model: quadratic
    losses: [population]
    n: [1000]
    runs: 10
    time: {points: 1}
    parameters: {d: 20, m_star: 12, r: [1, 2, 3, 4, 6, 8, 10], phi: [0, 0.5, 0.8]}
  quadratic_paths:
    model: quadratic
    losses: [empirical]
    n: [1000]
    runs: 10
    time: {start: 0.03, stop: 3e4, points: 31}
    parameters: {d: 20, m_star: 12, r: [4, 8], phi: [0, 0.8]}

# A figure's kind is its name, unless `kind` says otherwise.
figures:
  paper_figure_2: {experiments: [paper_diagonal, paper_single_index]}
  paper_figure_3: {experiments: [paper_fixed, paper_diagonal, paper_single_index]}
  paper_figure_4: {experiments: [paper_diagonal, paper_single_index]}
  poster_spectrum: {experiments: [teachers]}
  poster_risk: {experiments: [poster]}

  fem_decay: {experiments: [single_index]}
  path_equivalence: {experiments: [fixed_paths, diagonal_paths, single_index]}
  fem_equivalence: {experiments: [diagonal, single_index, single_index_common_start]}
  sparse_recovery: {experiments: [sparse]}
  convergence_rates: {experiments: {rates: rates, oracle: [oracle_fixed, oracle_adaptive]}}
  printed_rate: {experiments: [fast_decay, depth_empirical]}
  monotonicity: {experiments: [monotone, depth_monotone]}
  published_rates:
    kind: oracle_risk
    experiments: [published_rates]
    published: [-0.49, -0.46, -0.50, -0.80, -0.73, -0.72] # for p = 1 and 3, by q
  depth: {experiments: [depth_rates]}
  staircase: {experiments: [depth_empirical]}
  index_dynamics: {experiments: [single_dynamics, multi_dynamics]}
  escape_time: {experiments: [single_escape, multi_escape]}
  index_factors: {experiments: {dimension: [single_factor, multi_factor], indices: multi_indices}}
  index_sample_complexity: {experiments: [critical_1, critical_2, critical_3]}
  link_smoothness: {experiments: [smoothness]}
  link_transition: {experiments: [transition]}
  risk_equivalence:
    experiments:
      ratios: [fixed, diagonal, single_index]
      frozen: [diagonal_frozen, single_index_frozen]
  fluctuation_equivalence:
    experiments:
      reference: [fixed_fluctuations, diagonal_fluctuations]
      compared: [fixed_null, fixed_control, diagonal_null, diagonal_control]
    margin: 0.01 # on the scale-free distance H
  teacher_spectrum: {experiments: [teachers]}
  quadratic_sample_complexity: {experiments: [low_ranks]}
  rank_plateau: {experiments: [quadratic_plateau]}
  rank_tradeoff: {experiments: [quadratic]}
  compression: {experiments: [quadratic]}
  recovery_threshold: {experiments: [narrow_teacher, middle_teacher, posters_teacher, wide_teacher]}
  quadratic_fem: {experiments: [quadratic_paths]}

style: {width: 7, panel_height: 2.1, font_size: 8, dpi: 150, formats: [pdf, png]}

execution:
  pack_seconds: 40 # shorter jobs share a process; 0 gives each job its own
  threads: 1
  # slurm_account: my_account
  # slurm_partition: my_partition

limits: {jobs: 100000, memory_gb: 32, file_gb: 4}
