# The label-smoothing paper's Table II: BERT and RoBERTa, fine-tuned.
# noisysent compare --config recipes/label_smoothing/table2_encoders.yaml --output-dir out/label_smoothing/table2_encoders
data: [tfns, kfs, tse, as, fp, csa, rtr, sent140]
subset: 30000  # only csa and sent140 are larger
methods: [ce]
smoothing: [LS1, LS2, LS3, LS4]
corpus_validation: true
models: [google-bert/bert-base-uncased, FacebookAI/roberta-base]
prompt: none
freeze_embeddings: false
learning_rate: 5e-5
num_train_epochs: 3
seeds: 3
