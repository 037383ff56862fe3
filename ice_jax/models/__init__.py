"""BART and T5 in Flax NNX, their output heads, and the import of pretrained weights."""
