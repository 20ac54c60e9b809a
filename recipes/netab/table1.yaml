# NetAb's Table 1: the size of each data set. Nothing is trained.
# noisysent compare --config recipes/netab/table1.yaml --output-dir out/netab/table1
data: [movie-noisy, laptop-noisy, restaurant-noisy, movie-clean, laptop-clean, restaurant-clean]
corpus_validation: true
seeds: 0
