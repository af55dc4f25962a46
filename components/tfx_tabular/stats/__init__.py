"""Statistics that merge: each shard gives a partial result, and any order of merging gives the same whole."""
