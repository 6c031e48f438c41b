//! The segfuse command.
