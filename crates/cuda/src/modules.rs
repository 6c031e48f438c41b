//! Loaded kernels, found by the shape of their stage so that a repeated query emits and compiles nothing.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use segfuse_ir::{Result, Sink, Stage};
use segfuse_kernels::tuning::LOADED_MODULES;
use segfuse_kernels::{Module, SizeClass, Target, Utility, aggregate_module, partition_module, segment_module};

use crate::Compiler;
use crate::disk_cache::DiskCache;
use crate::driver::{Device, Kernel};
use crate::recent::Recent;

/// Names a module.
#[derive(Clone, Copy)]
pub(crate) enum Request<'a> {
    Utility(Utility),
    /// A program in one size class. A partition or an aggregate by dense id has one module, and ignores the class.
    Stage(&'a Stage, SizeClass),
}

impl Request<'_> {
    pub fn emit(self, target: Target) -> Module {
        match self {
            Self::Utility(utility) => utility.module(),
            Self::Stage(stage, class) => match &stage.sink {
                Sink::Partition { keys, payloads } => partition_module(stage, keys[0].value, payloads, target),
                Sink::HashAggregate { keys, reductions } => aggregate_module(stage, keys[0].value, reductions),
                _ => segment_module(stage, class, target),
            },
        }
    }

    /// Everything that the source depends on, as bytes.
    fn key(self) -> Vec<u8> {
        let mut key = KeyWriter(Vec::with_capacity(1024));
        match self {
            Self::Utility(utility) => utility.hash(&mut key),
            Self::Stage(Stage { program, keep, sink }, class) => {
                (class, keep, sink, &program.columns, &program.parameters, &program.tables).hash(&mut key);
                program.nodes().len().hash(&mut key);
                program.nodes().for_each(|(_, node)| node.op.hash(&mut key));
                program.domains().for_each(|(_, domain)| domain.hash(&mut key));
            }
        }
        key.0
    }
}

/// Keeps all that it is fed, so that different values never share a key.
struct KeyWriter(Vec<u8>);

impl Hasher for KeyWriter {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.len() as u64
    }
}

/// A module on the device, with a kernel for each of its entries.
pub(crate) struct Loaded {
    pub module: Module,
    pub kernels: Vec<Kernel>,
}

/// Filled by the first thread that asks; others wait for it.
#[derive(Default)]
struct Entry {
    loaded: OnceLock<Arc<Loaded>>,
    loading: Mutex<()>,
}

impl Entry {
    /// A failure is not kept, since it may pass, as a lack of memory does.
    fn get(&self, load: impl FnOnce() -> Result<Arc<Loaded>>) -> Result<Arc<Loaded>> {
        let _turn = self.loading.lock().unwrap_or_else(PoisonError::into_inner);
        let loaded = self.loaded.get().cloned().map_or_else(load, Ok)?;
        Ok(self.loaded.get_or_init(|| loaded).clone())
    }
}

pub(crate) struct Modules {
    device: &'static Device,
    compiler: Compiler,
    disk: DiskCache,
    entries: Mutex<Recent<Arc<Entry>>>,
}

impl Modules {
    pub fn new(device: &'static Device) -> Result<Self> {
        let compiler = Compiler::for_driver(device.driver_major)?;
        Ok(Self { device, compiler, disk: DiskCache::new(), entries: Mutex::new(Recent::new(LOADED_MODULES)) })
    }

    pub fn is_loaded(&self, request: Request) -> bool {
        self.entry(request).loaded.get().is_some()
    }

    /// The modules, of which the new ones are compiled side by side; and how long the compiler took.
    pub fn get(&self, requests: &[Request]) -> Result<(Vec<Arc<Loaded>>, Duration)> {
        let entries: Vec<_> = requests.iter().map(|request| self.entry(*request)).collect();
        let compile_time = Mutex::new(Duration::ZERO);
        let fill = |(request, entry): (&Request, &Arc<Entry>)| entry.get(|| self.load(*request, &compile_time));
        std::thread::scope(|scope| {
            for new in requests.iter().zip(&entries).filter(|(_, entry)| entry.loaded.get().is_none()).skip(1) {
                // If no thread can be had, the loop below compiles the module.
                _ = std::thread::Builder::new().stack_size(COMPILER_STACK_BYTES).spawn_scoped(scope, move || fill(new));
            }
            let loaded = requests.iter().zip(&entries).map(fill).collect::<Result<_>>()?;
            Ok((loaded, *compile_time.lock().unwrap_or_else(PoisonError::into_inner)))
        })
    }

    fn entry(&self, request: Request) -> Arc<Entry> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner).entry(request.key()).clone()
    }

    fn load(&self, request: Request, compile_time: &Mutex<Duration>) -> Result<Arc<Loaded>> {
        let started = Instant::now();
        let module = request.emit(Target { shared_bytes: self.device.shared_bytes });
        let (cubin, compiled) = self.disk.compile(&self.compiler, &module.source, self.device.capability)?;
        if compiled {
            let mut longest = compile_time.lock().unwrap_or_else(PoisonError::into_inner);
            *longest = started.elapsed().max(*longest);
        }
        let kernels = self.device.load(&cubin, &module.entries, module.block, module.shared_bytes)?;
        Ok(Arc::new(Loaded { module, kernels }))
    }
}

/// NVRTC recurses over expressions and templates.
const COMPILER_STACK_BYTES: usize = 16 << 20;
