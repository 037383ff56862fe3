"""Slots and templates: from records to tokens, and from tokens back to records."""
