"""Lloyd's loop, seeding and refinement, each written once against `rows/protocol.py`."""
