//! Internal to segfuse: reads and writes Parquet, Arrow IPC, CSV and JSON.
