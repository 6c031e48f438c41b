//! What the GPU backend needs of the machine, each part checked on its own.

use segfuse_ir::Result;

use crate::driver::{Device, driver_version};
use crate::{Compiler, DEVICE};

/// The driver, the GPU and NVRTC: what was found, or an error whose help says how to mend it. This starts CUDA.
pub fn findings() -> [(&'static str, Result<String>); 3] {
    let driver = driver_version();
    let gpu = DEVICE.get_or_init(Device::open).as_ref().map_err(Clone::clone).and_then(|device| {
        let (major, minor, free) = (device.capability / 10, device.capability % 10, device.free_memory()? as f64);
        Ok(format!("{}, compute capability {major}.{minor}, {:.1} GiB free", device.name, free / f64::from(1 << 30)))
    });
    let compiler = driver.as_ref().map_or_else(|_| Compiler::load(), |version| Compiler::for_driver(version / 1000));
    // A library can load and still lack the parts that it needs to compile.
    let compiler = compiler.and_then(|it| it.compile("__global__ void nothing() {}", 75).map(|_| it));
    [
        ("driver", driver.map(|version| format!("CUDA {}.{}", version / 1000, version % 1000 / 10))),
        ("GPU", gpu),
        ("NVRTC", compiler.map(|it| format!("{}.{}, {}", it.version.0, it.version.1, it.path.display()))),
    ]
}
