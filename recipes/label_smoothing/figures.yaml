# The label-smoothing paper's Figures 2 and 3: BERT's validation curves, and t-SNE of its last layer.
# noisysent compare --config recipes/label_smoothing/figures.yaml --output-dir out/label_smoothing/figures
data: [fp]
methods: [ce]
smoothing: [LS1, LS2, LS3, LS4]
corpus_validation: true
models: [google-bert/bert-base-uncased]
projection: true
eval_strategy: steps
eval_steps: 61  # twice an epoch
prompt: none
freeze_embeddings: false
learning_rate: 5e-5
num_train_epochs: 3
seeds: 3
