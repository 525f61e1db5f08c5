# afp run --config examples/own_data/csv_features.yaml --out results_csv
experiments:
  csv_features:
    model: csv_features.py
    sources: [table.csv]
    n: [50, 100, 200, 400]
    runs: 10
    time: {start: 1, stop: 300, points: 12}
    training: {method: sgd, step: [0.1, 0.3, 1], batch: 16}
    parameters: {N: 500}
figures:
  lines: {kind: curves, experiments: [csv_features], x: time, y: fem, hue: step_size, panel: n}
  phases: {kind: heatmap, experiments: [csv_features], x: n, y: step_size, value: risk}
  frequencies: {kind: curves, experiments: [csv_features], x: n, y: largest_frequency}
