"""The `kentroid` command."""
