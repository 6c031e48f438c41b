"""Rows on their way between steps.

A parcel is one row of a table: a bucket's number, and rows as an Arrow IPC stream. So Ray shuffles few rows of two plain
types, whatever the query's are, and no batch can cut a parcel.
"""

import pyarrow as pa

BUCKET = "bucket"
_SCHEMA = pa.schema({BUCKET: pa.int64(), "rows": pa.large_binary()})


def pack(buckets: dict[int, pa.Table]) -> pa.Table:
    """A parcel for each bucket that has rows."""
    parcels = [pa.record_batch([[bucket], _stream(rows)], _SCHEMA) for bucket, rows in buckets.items() if len(rows)]
    return pa.Table.from_batches(parcels, _SCHEMA)


def unpack(parcels: pa.Table) -> list[pa.Table]:
    return [pa.ipc.open_stream(stream.as_buffer()).read_all() for stream in parcels["rows"]]


def joined(tables: list[pa.Table]) -> pa.Table:
    """The parcels of all `tables`, of which there may be none."""
    return pa.concat_tables([_SCHEMA.empty_table(), *tables])


def _stream(rows: pa.Table) -> pa.Array:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_table(rows)
    stream = sink.getvalue()
    offsets = pa.array([0, stream.size], pa.int64()).buffers()[1]
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, stream])
