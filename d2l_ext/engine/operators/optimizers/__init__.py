"""The operators that optimisers call, which change weights and their states in place."""
