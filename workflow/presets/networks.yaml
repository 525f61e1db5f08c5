# Does FEM say how good a representation is? A small network along its training, and a pretrained one.

about: |-
  The images are Fashion-MNIST, by Xiao, Rasul and Vollgraf. This preset needs:
    pip install -e '.[networks]'
    apt install dataset-fashion-mnist && export FASHION_MNIST=/usr/share/datasets/fashion-mnist
    hf download microsoft/resnet-50 config.json model.safetensors --local-dir resnet-50 && export RESNET=resnet-50


experiments:
  small network:
    model: small_network.py
    sources: ['${FASHION_MNIST}']
    n: 60000
    runs: 10
    time: [10, 30, 100, 300, 1000, 2000]
    parameters: {N: 2400}
    save: [probes]
    resources: {gpus: auto}
  ResNet-50:
    model: pretrained.py
    sources: ['${FASHION_MNIST}', '${RESNET}']
    n: 500
    runs: 10
    time: [1]
    parameters: {N: 2400}
    save: [probes]
    resources: {gpus: auto}

figures:
  networks: {kind: feature_learning, experiments: [small network, ResNet-50]}
