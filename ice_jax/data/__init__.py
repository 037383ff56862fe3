"""Corpora, file formats and batching. Importing this package loads none of them."""
