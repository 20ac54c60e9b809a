"""Readers, corpora, sentences, splits and label noise."""
