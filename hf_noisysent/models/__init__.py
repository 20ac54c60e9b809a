"""Networks, tokenizers and word vectors."""
