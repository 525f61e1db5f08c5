# afp run --config examples/own_data/torch_loop.yaml --out results_torch
experiments:
  torch_loop:
    model: torch_loop.py
    sources: [table.csv]
    n: [100, 400]
    runs: 10
    time: {start: 1, stop: 300, points: 12}
    parameters: {N: 500}
