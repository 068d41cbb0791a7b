"""Pictures and pages that show a clustering."""
