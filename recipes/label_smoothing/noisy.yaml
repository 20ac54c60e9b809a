# Smoothing where labels are often wrong: the default TextCNN on sentences that have only their review's stars.
# noisysent compare --config recipes/label_smoothing/noisy.yaml --output-dir out/label_smoothing/noisy
data: [movie-noisy, laptop-noisy, restaurant-noisy]
methods: [ce]
smoothing: [LS4]
model: textcnn
seeds: 3
