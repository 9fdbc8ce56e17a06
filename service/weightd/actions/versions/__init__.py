"""Creating, activating, comparing and deleting versions."""
