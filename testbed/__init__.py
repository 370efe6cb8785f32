"""Real servers and peers on loopback, for tests and benchmarks."""
