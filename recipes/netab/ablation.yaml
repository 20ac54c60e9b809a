# NetAb's parts, one at a time. In Table 2's output folder, it reuses the runs that they share.
# noisysent compare --config recipes/netab/ablation.yaml --output-dir out/netab/ablation
data: [movie-noisy, laptop-noisy, restaurant-noisy]
systems:
  CNN: {method: ce}
  gate only: {method: netab, method_kwargs: {guard: false, rescore: true, transition: false}}
  transition only: {method: netab, method_kwargs: {gate: "off"}}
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
