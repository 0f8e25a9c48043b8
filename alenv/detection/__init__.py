"""The patch detector: its inputs, training, prediction and pre-labels."""
