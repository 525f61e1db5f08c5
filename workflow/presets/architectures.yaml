# Li and Lin's two closing questions, for four small architectures. It needs JAX.
# All that it uses is in the folder architectures/, and is code that any user could write.

seed: 20270101 # the rules and the settings were chosen at the seed 0

experiments:
  # ---- Does FEM fall, and does that lower the risk? Each run has a start of its own.
  two layers: &learning
    model: architectures/network.py
    losses: [empirical]
    n: [200]
    runs: 20
    time: {start: 0.25, stop: 64, points: 9}
    training: {method: gd, step: 0.25}
    parameters: &map {sigma: 0.5, N: 3200, frozen: [false, true]}
  factorisation: {<<: *learning, model: architectures/factorisation.py}
  convolution: {<<: *learning, parameters: {<<: *map, student: convolution, truth: convolution}}
  attention: {<<: *learning, model: architectures/attention.py}

  # ---- Do the two losses agree? One start for all runs leaves only the data to differ.
  two layers by n: &losses
    <<: *learning
    losses: [sequence, empirical]
    n: [25, 50, 100, 200, 400, 800] # it must double, for the rival
    runs: 96
    block: 96
    time: [64] # by when it has left the saddle near its start
    save: [coefficients]
    parameters: &common {sigma: 0.5, N: 3200, start: common}
  two layers at large n:
    <<: *losses
    n: [3200, 6400]
    runs: 160
    block: 40
    save: []
    parameters: {<<: *common, N: 25600}
  factorisation by n: {<<: *losses, model: architectures/factorisation.py, time: [32]}
  convolution by n: {<<: *losses, time: [32], parameters: {<<: *common, student: convolution, truth: convolution}}
  attention by n: {<<: *losses, model: architectures/attention.py, time: [32]}

  # ---- Does FEM pick the right architecture? With 16 neurons, the dense student can fit either teacher.
  contest:
    <<: *learning
    n: [25, 50, 100, 400]
    time: [32]
    training: {method: gd, step: 0.0625}
    parameters:
      {sigma: 0.5, N: 3200, width: 16, student: [convolution, dense], truth: [convolution, dense]}

figures:
  architectures_fem:
    kind: curves
    experiments: [two layers, factorisation, convolution, attention]
    hue: frozen
    panel: experiment
  architectures_losses:
    kind: architectures/figures.py:two_losses
    experiments: [two layers by n, factorisation by n, convolution by n, attention by n]
    coefficients: true
  architectures_contest: {kind: architectures/figures.py:contest, experiments: [contest]}

numbers:
  two layers: &helps
    function: architectures/questions.py:learning
    experiment: two layers
    claim: {says: Training the features lowers FEM and the risk, below: 1}
  factorisation: {<<: *helps, experiment: factorisation}
  convolution: {<<: *helps, experiment: convolution}
  attention: {<<: *helps, experiment: attention}
  two layers by n: &agree
    function: architectures/questions.py:equivalence
    experiment: two layers by n
    claim:
      - says: At the largest n, the sequence model's risk is within 20% of that on samples
        where: {of: ratio}
        between: [0.8333, 1.25]
      - says: With twice the noise variance, it is over 20% too high
        where: {of: rival}
        below: 0.8333
  two layers at large n: {<<: *agree, experiment: two layers at large n}
  factorisation by n: {<<: *agree, experiment: factorisation by n}
  convolution by n: {<<: *agree, experiment: convolution by n}
  attention by n: {<<: *agree, experiment: attention by n}
  contest:
    function: architectures/questions.py:agreement
    experiment: contest
    claim:
      - {says: FEM picks the better architecture in over 90% of contests, where: {of: trained}, above: 0.9}
      - {says: It does so more often than untrained FEM, where: {of: difference}, above: 0}
