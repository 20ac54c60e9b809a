"""Whole jobs: train, predict, audit, compare, export."""
