# NetAb and TextCNN with default settings, on real noisy labels. No clean label is used.
# noisysent compare --config recipes/defaults/cnn.yaml --output-dir out/defaults/cnn
data: [movie-noisy, laptop-noisy, restaurant-noisy]
systems:
  textcnn: {model: textcnn, method: ce}
  netab: {model: netab, method: netab}
model: netab
seeds: 3
