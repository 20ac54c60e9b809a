"""Scores of classifiers and of labels."""
