"""Finding, reading, downloading and caching files."""
