# Crowd answers, weighted by each worker's reliability, beside majority vote.
# noisysent compare crowd/train.csv --answers crowd/answers.csv --test-data crowd/test.csv \
#     --config recipes/defaults/crowd.yaml --output-dir out/defaults/crowd
systems:
  majority vote: {method: ce, vote: majority}
  weighted, soft labels: {method: ce, vote: weighted}
model: textcnn
seeds: 3
