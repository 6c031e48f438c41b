//! Benchmarks segfuse beside its peers.
