"""The trainer, with its arguments, callbacks and batching. It names no method."""
