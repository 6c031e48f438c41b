//! Loaded kernels, found by the shape of their stage so that a repeated query emits and compiles nothing.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use segfuse_ir::{Context, Result, Sink, Stage};
use segfuse_kernels::tuning::LOADED_MODULES;
use segfuse_kernels::{
    Module, SizeClass, Target, Utility, aggregate_module, partition_module, segment_module, small_buckets_module,
};

use crate::Compiler;
use crate::disk_cache::DiskCache;
use crate::driver::{Device, Kernel};
use crate::job::Job;
use crate::recent::Recent;

/// Names a module.
#[derive(Clone, Copy)]
pub(crate) enum Request<'a> {
    Utility(Utility),
    /// A program in one size class. A partition or an aggregate by dense id has one module, and ignores the class.
    Stage(&'a Stage, SizeClass),
    /// The other last level of a partition by dense id.
    SmallBuckets(&'a Stage),
}

impl Request<'_> {
    pub fn emit(self, target: Target) -> Module {
        match self {
            Self::Utility(utility) => utility.module(),
            Self::Stage(stage, class) => match &stage.sink {
                Sink::Partition { .. } => partition_module(stage, target),
                Sink::HashAggregate { keys, reductions } => aggregate_module(stage, keys[0].value, reductions),
                _ => segment_module(stage, class, target),
            },
            Self::SmallBuckets(stage) => small_buckets_module(stage),
        }
    }

    /// Everything that the source depends on, as bytes.
    fn key(self) -> Vec<u8> {
        let mut key = KeyWriter(Vec::with_capacity(1024));
        std::mem::discriminant(&self).hash(&mut key);
        match self {
            Self::Utility(utility) => utility.hash(&mut key),
            Self::Stage(stage, class) => {
                class.hash(&mut key);
                key.write_stage(stage);
            }
            Self::SmallBuckets(stage) => key.write_stage(stage),
        }
        key.0
    }
}

/// Keeps all that it is fed, so that different values never share a key.
struct KeyWriter(Vec<u8>);

impl KeyWriter {
    fn write_stage(&mut self, Stage { program, keep, sink }: &Stage) {
        (keep, sink, &program.columns, &program.parameters, &program.tables).hash(self);
        program.nodes().len().hash(self);
        program.nodes().for_each(|(_, node)| node.op.hash(self));
        program.domains().for_each(|(_, domain)| domain.hash(self));
    }
}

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
    pub fn get(&'static self, requests: &[Request], context: &Context) -> Result<(Vec<Arc<Loaded>>, Duration)> {
        let (mut entries, mut jobs) = (Vec::new(), Vec::new());
        for request in requests {
            let entry = self.entry(*request);
            if entry.loaded.get().is_none() {
                let (entry, module) = (entry.clone(), request.emit(Target { shared_bytes: self.device.shared_bytes }));
                jobs.push(Job::start(move || self.fill(&entry, module))?);
            }
            entries.push(entry);
        }
        let longest = jobs.into_iter().try_fold(Duration::ZERO, |it, job| job.wait(context).map(|own| own.max(it)))?;
        Ok((entries.iter().map(|entry| entry.loaded.wait().clone()).collect(), longest))
    }

    fn entry(&self, request: Request) -> Arc<Entry> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner).entry(request.key()).clone()
    }

    /// Gives the compiler's time. A failure is not kept, since it may pass, as a lack of memory does.
    fn fill(&self, entry: &Entry, module: Module) -> Result<Duration> {
        let _turn = entry.loading.lock().unwrap_or_else(PoisonError::into_inner);
        if entry.loaded.get().is_some() {
            return Ok(Duration::ZERO);
        }
        let started = Instant::now();
        let (cubin, compiled) = self.disk.compile(&self.compiler, &module.source, self.device.capability)?;
        let compile_time = if compiled { started.elapsed() } else { Duration::ZERO };
        let kernels = self.device.load(&cubin, &module.entries, module.block, module.shared_bytes)?;
        entry.loaded.get_or_init(|| Arc::new(Loaded { module, kernels }));
        Ok(compile_time)
    }
}
