# The default model distilled into the CNN, beside the CNN alone. No clean label is used.
# noisysent compare --config recipes/defaults/distilled.yaml --output-dir out/defaults/distilled
data: [movie-noisy, laptop-noisy, restaurant-noisy]
systems:
  textcnn: {model: textcnn, method: ce}
  netab: {model: netab, method: netab}
  distilled: {model: netab, teacher: FacebookAI/roberta-base}
model: netab
seeds: 3
