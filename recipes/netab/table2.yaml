# NetAb's Table 2: nine systems on real noisy labels.
# noisysent compare --config recipes/netab/table2.yaml --output-dir out/netab/table2
data: [movie-noisy, laptop-noisy, restaurant-noisy]
systems:
  NBSVM-uni: {method: nbsvm-uni}
  NBSVM-bi: {method: nbsvm-bi}
  CNN: {method: ce}
  Adaptation: {method: adaptation}
  Forward: {method: forward}
  Backward: {method: backward}
  Masking: {method: masking}
  Co-teaching: {method: coteaching, warmup_epochs: 0, method_kwargs: {guard: false, ramp: 0.5}}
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
