"""The benchmarks behind `bb bench`, and their baseline."""
