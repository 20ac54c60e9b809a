# The label-smoothing paper's Table II: TextCNN from scratch.
# noisysent compare --config recipes/label_smoothing/table2_textcnn.yaml --output-dir out/label_smoothing/table2_textcnn
data: [tfns, kfs, tse, as, fp, csa, rtr, sent140]
subset: 30000  # only csa and sent140 are larger
methods: [ce]
smoothing: [LS1, LS2, LS3, LS4]
corpus_validation: true
model: textcnn
vectors: random
model_kwargs: {embedding_size: 128}
learning_rate: 3e-3
num_train_epochs: 6
seeds: 3
