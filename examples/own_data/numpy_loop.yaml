# afp run --config examples/own_data/numpy_loop.yaml --out results_numpy
experiments:
  numpy_loop:
    model: numpy_loop.py
    sources: [table.csv]
    n: [100, 400]
    runs: 10
    time: {start: 1, stop: 300, points: 12}
    parameters: {N: 500}
