//! segfuse.
