"""Asking GitHub. Whoever asks gives an environment, which alone decides where and as whom."""
