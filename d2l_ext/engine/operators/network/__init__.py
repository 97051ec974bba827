"""The operators that networks are built from: layers, activations and losses."""
