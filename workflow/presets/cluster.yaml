# The poster's sweep at its own size, d = 200 and m* = 120, where n_c = 16,940.
# A run takes minutes to hours: afp run --preset cluster --slurm

block: 1

experiments:
  quadratic:
    model: quadratic
    losses: [empirical]
    n: [1000, 2000, 4000, 6000, 8000, 10000, 12000, 14500, 16940, 20100, 30000, 50000, 100000]
    runs: 10
    time: {points: 1}
    parameters: {d: 200, m_star: 120, r: [10, 20, 40, 80, 200], phi: [0, 0.5, 0.8], tangent_fem: false}
  quadratic_plateau:
    model: quadratic
    losses: [population]
    n: [1000]
    runs: 10
    time: {points: 1}
    parameters: {d: 200, m_star: 120, r: [10, 20, 40, 80], phi: [0, 0.5, 0.8], tangent_fem: false}

figures:
  quadratic_sample_complexity: {experiments: [quadratic]}
  rank_tradeoff: {experiments: [quadratic_plateau, quadratic]}
