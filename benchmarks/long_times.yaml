# For `make verify`: default truncations far beyond the default times, and under steps.
experiments:
  diagonal: &long
    model: diagonal
    losses: [population, sequence, empirical]
    n: [40]
    runs: 12
    time: {start: 10, stop: 100, points: 3}
  deep: {<<: *long, n: [30], time: {start: 30, stop: 200, points: 3}, parameters: {depth: 1}}
  small_n: {<<: *long, losses: [sequence, empirical], n: [20], time: {points: 3}}
  fixed: {<<: *long, model: fixed, n: [60, 250], time: {start: 100, stop: 1e6, points: 3}}
  heavy_ball:
    <<: *long
    n: [250]
    time: {stop: 14, points: 1}
    training: {method: gd, step: 0.05, momentum: 0.5}
  minibatches:
    <<: *long
    losses: [empirical]
    n: [40]
    time: {stop: 40, points: 1}
    training: {method: sgd, step: 0.1, batch: 16}
