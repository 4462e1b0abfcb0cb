"""What tests and benchmarks share: simulated traffic and real servers."""
