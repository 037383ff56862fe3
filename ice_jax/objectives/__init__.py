"""The terms of ICE's loss, on plain arrays."""
