# NetAb's Figure 2: accuracy as more of the clean labels are flipped.
# noisysent compare --config recipes/netab/figure2.yaml --output-dir out/netab/figure2
data: [movie-clean, laptop-clean, restaurant-clean]
noise_rates: [0, 0.1, 0.2, 0.3, 0.4, 0.5]
systems:
  CNN: {method: ce}
  NetAb: {method: netab, method_kwargs: {guard: false, rescore: true}}
model: netab
vectors: glove.840B
freeze_embeddings: false
max_tokens: 40
per_device_train_batch_size: 50
learning_rate: 1e-3
lr_scheduler_type: constant
lr_decay: 0.96
lr_decay_steps: 2000
max_grad_norm: 5
num_train_epochs: 200
warmup_epochs: 5
corpus_validation: true
seeds: 3
