# A larger sweep than the `poster` preset: more ranks, sizes, teachers and iterations.
# afp run --preset cluster --slurm


experiments:
  quadratic: &quadratic
    model: quadratic
    losses: [empirical]
    n: [1000, 2000, 4000, 6000, 8000, 10000, 12000, 14500, 16940, 18000, 19000, 20100, 30000, 50000, 100000]
    runs: 20
    time: {stop: 4000, points: 1}
    training: {method: scaled_lbfgs}
    parameters: {d: 200, m_star: 120, r: [10, 20, 40, 80, 200], phi: [0, 0.5, 0.8], tangent_fem: false}
  quadratic_plateau:
    <<: *quadratic
    losses: [population]
    n: [1000]
    parameters: {d: 200, m_star: 120, r: [10, 20, 40, 80], phi: [0, 0.5, 0.8], tangent_fem: false}

figures:
  poster_risk: {experiments: [quadratic]}
  quadratic_sample_complexity: {experiments: [quadratic]}
  rank_plateau: {experiments: [quadratic_plateau]}
  rank_tradeoff: {experiments: [quadratic]}
  compression: {experiments: [quadratic]}

execution:
  pack_seconds: 900
  max_minutes: 240 # no job asks for more
