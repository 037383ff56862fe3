"""The loss of a batch, the one jitted step, and the loop around it."""
