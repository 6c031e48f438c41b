//! The CUDA driver, as far as segfuse needs it: one device, two streams, and a memory pool of its own.
//!
//! All kernels of the process go through one stream, so cooperative kernels of different queries never compete for the
//! device. That stream waits for each upload on the other, so memory that is freed in its order is never freed early.
#![allow(unsafe_code)]

mod sharing;

use std::ffi::CString;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use segfuse_ir::{Error, ErrorKind, Result};

pub(crate) use self::sharing::{Borrowed, Lent};

/// The first CUDA version whose driver has every function used here.
const OLDEST_DRIVER: i32 = 12_000;
/// The oldest compute capability that the kernels are written for.
const OLDEST_CAPABILITY: u32 = 75;

pub(crate) fn gpu_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Gpu, message)
}

fn failed(action: &'static str) -> impl Fn(DriverError) -> Error {
    move |error| {
        let kind = if error.0 == sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY { ErrorKind::Limit } else { ErrorKind::Gpu };
        Error::new(kind, format!("the GPU could not {action}: {}", cause_of(error)))
    }
}

fn cause_of(error: DriverError) -> String {
    error.error_string().map_or_else(|_| format!("{:?}", error.0), |text| text.to_string_lossy().into())
}

/// A driver object.
#[derive(Clone, Copy)]
struct Handle<T>(*mut T);
// SAFETY: the driver's objects may be used from any thread; pinned memory is guarded by `Pinned`'s borrows.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

#[derive(Clone, Copy)]
pub(crate) enum Stream {
    Kernels,
    /// Runs beside the kernels that were launched before it.
    Uploads,
}

/// The first GPU. It lives as long as the process.
pub(crate) struct Device {
    context: Handle<sys::CUctx_st>,
    stream: Handle<sys::CUstream_st>,
    uploads: Handle<sys::CUstream_st>,
    pool: Handle<sys::CUmemPoolHandle_st>,
    /// Bytes of the pool that buffers hold.
    used: AtomicUsize,
    pub name: String,
    /// Such as 13, for a CUDA 13 driver.
    pub driver_major: i32,
    /// Such as 90, for sm_90.
    pub capability: u32,
    pub multiprocessors: usize,
    pub shared_bytes: usize,
}

/// The CUDA version of a driver that will do, such as 13,000 for 13.0.
pub(crate) fn driver_version() -> Result<i32> {
    let unusable = |cause: &str| {
        gpu_error(format!("no usable GPU: the NVIDIA driver {cause}")).with_help(
            "run `sudo ubuntu-drivers install` on Ubuntu, or `sudo apt install nvidia-driver` on Debian, and reboot",
        )
    };
    // SAFETY: loading the driver's library runs only its own initialisers.
    if !unsafe { sys::is_culib_present() } {
        return Err(unusable("(libcuda) is not installed"));
    }
    let mut version = 0;
    // SAFETY: the pointer is to a local.
    let asked = unsafe { sys::cuDriverGetVersion(&mut version) }.result();
    asked.map_err(|error| unusable(&format!("did not tell its version: {}", cause_of(error))))?;
    if version < OLDEST_DRIVER {
        return Err(unusable(&format!("is for CUDA {}, and 12 is needed", version / 1000)));
    }
    Ok(version)
}

impl Device {
    pub fn open() -> Result<Self> {
        let device = Self::first(driver_version()? / 1000).map_err(|error| {
            gpu_error(format!("no usable GPU: {}", cause_of(error)))
                .with_help("see what `nvidia-smi` says, and `unset CUDA_VISIBLE_DEVICES`")
        })?;
        if device.capability < OLDEST_CAPABILITY {
            return Err(gpu_error(format!("no usable GPU: the {} is older than compute capability 7.5", device.name)));
        }
        Ok(device)
    }

    fn first(driver_major: i32) -> Result<Self, DriverError> {
        result::init()?;
        let device = result::device::get(0)?;
        // SAFETY: `device` came from the driver, each handle is used after its creation, and pointers are to locals.
        unsafe {
            let attribute = |attribute| result::device::get_attribute(device, attribute).map(|value| value as usize);
            let context = result::primary_ctx::retain(device)?;
            let _current = Current::set(context)?;
            let pool = result::mem_pool::create(&sys::CUmemPoolProps {
                allocType: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
                handleTypes: sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE,
                location: sys::CUmemLocation { type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, id: device },
                win32SecurityAttributes: std::ptr::null_mut(),
                reserved: [0; 64],
            })?;
            // By default the pool returns its memory at every wait, which costs milliseconds a query.
            let mut keep_bytes = u64::MAX;
            let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
            result::mem_pool::set_attribute(pool, threshold, (&raw mut keep_bytes).cast())?;
            let capability = 10 * attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
            Ok(Self {
                context: Handle(context),
                stream: Handle(result::stream::create(result::stream::StreamKind::NonBlocking)?),
                uploads: Handle(result::stream::create(result::stream::StreamKind::NonBlocking)?),
                pool: Handle(pool),
                used: AtomicUsize::new(0),
                name: result::device::get_name(device)?,
                driver_major,
                capability: capability as u32,
                multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
                shared_bytes: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            })
        }
    }

    /// Makes a driver call, from whichever thread this is.
    fn call<T>(&self, action: &'static str, call: impl FnOnce() -> Result<T, DriverError>) -> Result<T> {
        // SAFETY: the context is retained for the life of the process.
        unsafe { Current::set(self.context.0) }.and_then(|_current| call()).map_err(failed(action))
    }

    fn stream(&self, stream: Stream) -> sys::CUstream {
        match stream {
            Stream::Kernels => self.stream.0,
            Stream::Uploads => self.uploads.0,
        }
    }

    /// Counts what the pool keeps for later as free.
    pub fn free_memory(&self) -> Result<usize> {
        let (free, _) = self.call("report its free memory", result::mem_get_info)?;
        let (mut pooled, attribute) = (0_u64, sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
        // SAFETY: the attribute is a 64-bit count, and the pointer is to a local.
        self.call("report its pool's size", || unsafe {
            result::mem_pool::get_attribute(self.pool.0, attribute, (&raw mut pooled).cast())
        })?;
        Ok(free + (pooled as usize).saturating_sub(self.used.load(Ordering::Relaxed)))
    }

    /// Memory with arbitrary contents, which counts in `account` until it is freed.
    pub fn allocate(&'static self, bytes: usize, stream: Stream, account: &Arc<AtomicUsize>) -> Result<Buffer> {
        // SAFETY: the pool and the stream outlive the call.
        let allocate = || unsafe { result::mem_pool::alloc_async(self.pool.0, bytes.max(1), self.stream(stream)) };
        let address = self
            .call("allocate memory", allocate)
            .map_err(|error| error.with_help(format!("{bytes} bytes were needed")))?;
        self.used.fetch_add(bytes, Ordering::Relaxed);
        account.fetch_add(bytes, Ordering::Relaxed);
        let holder = Holder::Pool(Arc::new(Allocation { device: self, address, bytes, account: account.clone() }));
        Ok(Buffer { address, bytes, holder })
    }

    /// Makes later kernels, and frees, wait for the uploads so far.
    pub fn follow_uploads(&'static self) -> Result<()> {
        let uploaded = self.event()?;
        uploaded.record(Stream::Uploads)?;
        // SAFETY: the event is alive.
        unsafe { self.follow(uploaded.event.0.cast()) }
    }

    pub fn fill(&self, buffer: &Buffer, byte: u8) -> Result<()> {
        // SAFETY: a buffer lies within its allocation.
        self.call("fill memory", || unsafe {
            result::memset_d8_async(buffer.address, byte, buffer.bytes, self.stream.0)
        })
    }

    /// Fills `target` from the front of `source`.
    pub fn copy(&self, source: &Buffer, target: &Buffer) -> Result<()> {
        let source = source.slice(0, target.bytes);
        // SAFETY: as above.
        self.call("copy memory", || unsafe {
            result::memcpy_dtod_async(target.address, source.address, target.bytes, self.stream.0)
        })
    }

    pub fn event(&'static self) -> Result<Event> {
        let event = self.call("create an event", || result::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT))?;
        Ok(Event { device: self, event: Handle(event) })
    }

    pub fn pinned(&'static self, bytes: usize) -> Result<Pinned> {
        // SAFETY: fresh memory is cleared before a slice of it is made.
        let start = self.call("pin host memory", || unsafe {
            result::malloc_host(bytes, 0).map(|start| start.cast::<u8>()).inspect(|start| start.write_bytes(0, bytes))
        })?;
        Ok(Pinned { start: Handle(start), bytes, last_copy: self.event()? })
    }

    /// Loads a cubin's `entries`, whose blocks have `block` threads. The last gets `shared_bytes` of dynamic memory.
    pub fn load(
        &'static self,
        cubin: &[u8],
        entries: &[&str],
        block: usize,
        shared_bytes: usize,
    ) -> Result<Vec<Kernel>> {
        // SAFETY: NVRTC made the cubin, and the kernel cache has checked it against its digest.
        let module = self.call("load a kernel", || unsafe { result::module::load_data(cubin.as_ptr().cast()) })?;
        let module = Arc::new(LoadedModule { device: self, module: Handle(module) });
        let kernel = |(index, name): (usize, &&str)| {
            let shared_bytes = if index + 1 == entries.len() { shared_bytes } else { 0 };
            let name = CString::new(*name).map_err(Error::internal)?;
            // SAFETY: the module stays loaded as long as any of its kernels exists.
            self.call("prepare a kernel", || unsafe {
                let function = result::module::get_function(module.module.0, name)?;
                let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                result::function::set_function_attribute(function, limit, shared_bytes as i32)?;
                let each =
                    result::occupancy::max_active_block_per_multiprocessor(function, block as i32, shared_bytes)?;
                let resident_blocks = each.max(1) as usize * self.multiprocessors;
                Ok(Kernel { function: Handle(function), module: module.clone(), block, shared_bytes, resident_blocks })
            })
        };
        entries.iter().enumerate().map(kernel).collect()
    }
}

/// Makes a context this thread's, and gives the thread back any other that it had: that is how PyTorch and CuPy know
/// which GPU they are on.
struct Current(Option<sys::CUcontext>);

impl Current {
    /// # Safety
    /// `context` must be alive.
    unsafe fn set(context: sys::CUcontext) -> Result<Self, DriverError> {
        let earlier = result::ctx::get_current()?;
        // SAFETY: the caller vouches for the context.
        unsafe { result::ctx::set_current(context) }?;
        Ok(Self(earlier.filter(|earlier| *earlier != context)))
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: the context was this thread's a moment ago.
        _ = self.0.map(|earlier| unsafe { result::ctx::set_current(earlier) });
    }
}

struct Allocation {
    device: &'static Device,
    address: u64,
    bytes: usize,
    account: Arc<AtomicUsize>,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.account.fetch_sub(self.bytes, Ordering::Relaxed);
        self.device.used.fetch_sub(self.bytes, Ordering::Relaxed);
        // SAFETY: this is the only owner, and the free comes after all earlier kernels and uploads.
        // A failure means that the context is lost, which the next call reports.
        _ = self.device.call("free memory", || unsafe { result::free_async(self.address, self.device.stream.0) });
    }
}

/// A range of device memory. Clones and slices share it.
#[derive(Clone)]
pub(crate) struct Buffer {
    address: u64,
    bytes: usize,
    holder: Holder,
}

#[derive(Clone)]
enum Holder {
    Pool(Arc<Allocation>),
    Lender { _loan: Arc<Borrowed> },
}

impl Buffer {
    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn slice(&self, start: usize, bytes: usize) -> Self {
        assert!(start + bytes <= self.bytes, "a slice must lie within its buffer");
        Self { address: self.address + start as u64, bytes, holder: self.holder.clone() }
    }

    /// The account in which it counts; none if it is another library's.
    pub fn account(&self) -> Option<&Arc<AtomicUsize>> {
        if let Holder::Pool(allocation) = &self.holder { Some(&allocation.account) } else { None }
    }
}

/// A point in a stream.
pub(crate) struct Event {
    device: &'static Device,
    event: Handle<sys::CUevent_st>,
}

impl Event {
    pub fn record(&self, stream: Stream) -> Result<()> {
        // SAFETY: the event is alive until dropped.
        self.device
            .call("record an event", || unsafe { result::event::record(self.event.0, self.device.stream(stream)) })
    }

    pub fn is_reached(&self) -> bool {
        // SAFETY: as above.
        self.device.call("query an event", || unsafe { result::event::query(self.event.0) }).is_ok()
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: as above.
        self.device.call("finish its work", || unsafe { result::event::synchronize(self.event.0) })
    }

    pub fn since(&self, earlier: &Self) -> Result<Duration> {
        // SAFETY: as above.
        let elapsed =
            self.device.call("time its work", || unsafe { result::event::elapsed(earlier.event.0, self.event.0) })?;
        Ok(Duration::from_secs_f32(elapsed.max(0.0) / 1000.0))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: this is the only owner.
        _ = self.device.call("destroy an event", || unsafe { result::event::destroy(self.event.0) });
    }
}

/// Host memory that the device copies at full speed. It is kept for the life of the process.
pub(crate) struct Pinned {
    start: Handle<u8>,
    bytes: usize,
    last_copy: Event,
}

impl Pinned {
    pub fn is_idle(&self) -> bool {
        self.last_copy.is_reached()
    }

    /// The memory, once no copy uses it.
    pub fn contents(&mut self) -> Result<&mut [u8]> {
        self.last_copy.wait()?;
        // SAFETY: the memory is initialised and ours alone: copies start only through `&mut self`, and all have ended.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.start.0, self.bytes) })
    }

    /// Starts to fill `target` from the front of this memory.
    pub fn send(&mut self, target: &Buffer, stream: Stream) -> Result<()> {
        assert!(target.bytes <= self.bytes, "a transfer must fit its slot");
        let device = self.last_copy.device;
        // SAFETY: both ranges are in bounds, and `contents` waits for the copy.
        device.call("take data", || unsafe {
            sys::cuMemcpyHtoDAsync_v2(target.address, self.start.0.cast(), target.bytes, device.stream(stream)).result()
        })?;
        self.last_copy.record(stream)
    }

    /// Starts to copy `sources`, end to end, to the front of this memory.
    pub fn receive<'a>(&mut self, sources: impl IntoIterator<Item = &'a Buffer>) -> Result<()> {
        let (device, mut filled) = (self.last_copy.device, 0);
        let started = sources.into_iter().try_for_each(|source| {
            assert!(filled + source.bytes <= self.bytes, "a transfer must fit its slot");
            let target = self.start.0.wrapping_add(filled).cast();
            filled += source.bytes;
            // SAFETY: as in `send`.
            device.call("return data", || unsafe {
                sys::cuMemcpyDtoHAsync_v2(target, source.address, source.bytes, device.stream.0).result()
            })
        });
        self.last_copy.record(Stream::Kernels).and(started)
    }
}

struct LoadedModule {
    device: &'static Device,
    module: Handle<sys::CUmod_st>,
}

impl Drop for LoadedModule {
    fn drop(&mut self) {
        // SAFETY: no kernel of the module is left to be launched, and the wait lets those in flight end.
        _ = self.device.call("unload a kernel", || unsafe {
            result::stream::synchronize(self.device.stream.0).and_then(|()| result::module::unload(self.module.0))
        });
    }
}

/// A function that is ready to launch.
pub(crate) struct Kernel {
    function: Handle<sys::CUfunc_st>,
    module: Arc<LoadedModule>,
    block: usize,
    shared_bytes: usize,
    /// How many blocks the device runs at once.
    pub resident_blocks: usize,
}

/// How many blocks to launch.
#[derive(Clone, Copy)]
pub(crate) enum Blocks {
    Independent(usize),
    /// All run at once and may wait for each other; at most `resident_blocks`.
    Cooperating(usize),
}

impl Kernel {
    /// `words` are the kernel's one struct of arguments.
    pub fn launch(&self, blocks: Blocks, words: &[u64]) -> Result<()> {
        let device = self.module.device;
        let (launch, count): (unsafe fn(_, _, _, _, _, &mut [_]) -> _, _) = match blocks {
            Blocks::Independent(count) => (result::launch_kernel, count),
            Blocks::Cooperating(count) => (result::launch_cooperative_kernel, count),
        };
        let count = u32::try_from(count.max(1)).map_err(Error::internal)?;
        let (grid, block, shared_bytes) = ((count, 1, 1), (self.block as u32, 1, 1), self.shared_bytes as u32);
        let mut arguments = [words.as_ptr().cast_mut().cast()];
        // SAFETY: callers write the words of the struct that the kernel declares, and the driver copies them before it
        // returns. Kernels touch device memory only.
        device.call("start a kernel", || unsafe {
            launch(self.function.0, grid, block, shared_bytes, device.stream.0, &mut arguments)
        })
    }
}
