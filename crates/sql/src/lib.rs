//! Internal to segfuse: SQL text to the unbound query.
