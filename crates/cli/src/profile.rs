//! The JSON form of a profile.

use std::time::Duration;

use segfuse::{Profile, StageProfile};
use serde_json::{Value, json};

/// What `--profile` writes for one statement.
pub fn profile_json(profile: &Profile) -> Value {
    json!({
        "total_ms": milliseconds(profile.total_time()),
        "compile_ms": milliseconds(profile.compile_time()),
        "kernel_launches": profile.kernel_launches(),
        "host_syncs": profile.host_syncs(),
        "bytes_to_device": profile.bytes_to_device(),
        "bytes_to_host": profile.bytes_to_host(),
        "peak_device_bytes": profile.peak_device_bytes(),
        "spilled_bytes": profile.spilled_bytes(),
        "stages": profile.stages().iter().map(stage_json).collect::<Value>(),
    })
}

fn stage_json(stage: &StageProfile) -> Value {
    json!({
        "kind": stage.kind(),
        "backend": stage.backend().to_string(),
        "ms": milliseconds(stage.time()),
        "kernel_launches": stage.kernel_launches(),
        "host_syncs": stage.host_syncs(),
        "strategies": stage.strategies(),
        "fused": stage.fused(),
    })
}

fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}
