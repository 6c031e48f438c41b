//! Internal to segfuse: the CUDA skeletons and the kernel emitter.
