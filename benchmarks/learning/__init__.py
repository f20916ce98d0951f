"""Does learning pay? See `python -m benchmarks.learning --help`."""
