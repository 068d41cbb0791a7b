"""The sweep over k, its criteria and the verdict."""
