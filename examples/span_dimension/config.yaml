# How far does training shorten the span of a sparse truth, at each depth?
experiments:
  scattered:
    model: model.py
    losses: [sequence]
    n: [4000]
    runs: 20
    time: {start: 1, stop: 1000, points: 60}
    parameters: {depth: [0, 1, 2]}

figures:
  span_dimension: {kind: curves, experiments: [scattered], y: span_dimension, hue: depth}
