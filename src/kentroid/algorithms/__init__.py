"""Lloyd's loop, seeding and refinement, each written once against the shard protocol."""
