//! NVRTC, the run-time compiler: finding its library, and compiling a module to a cubin. It needs no GPU.
#![allow(unsafe_code)]

use std::env;
use std::ffi::{CString, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use libloading::{Library, Symbol};
use segfuse_ir::{Error, Result};

use crate::driver::gpu_error;

/// Newest first.
const MAJOR_VERSIONS: [i32; 2] = [13, 12];

/// The folders of packages of the Python that this runs in.
static PACKAGES: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// Has NVRTC's wheels looked for in these `site-packages` folders too. The first call counts.
pub fn search_packages(folders: Vec<PathBuf>) {
    PACKAGES.get_or_init(|| folders);
}

type Program = *mut c_void;
type Texts = *const *const c_char;

/// A loaded NVRTC.
pub struct Compiler {
    /// Never unloaded: NVRTC's own threads may still be running its code after a compilation has returned.
    library: ManuallyDrop<Library>,
    pub(crate) path: PathBuf,
    /// Major and minor.
    pub(crate) version: (i32, i32),
}

impl Compiler {
    /// Finds the library; the error says how to install it.
    pub fn load() -> Result<Self> {
        Self::for_driver(MAJOR_VERSIONS[0])
    }

    /// The newest library whose code a driver for CUDA `driver_major` can run.
    pub(crate) fn for_driver(driver_major: i32) -> Result<Self> {
        if let Some(path) = env::var_os("SEGFUSE_NVRTC").map(PathBuf::from) {
            let unusable =
                |cause| gpu_error(format!("SEGFUSE_NVRTC names `{}`, which is not usable: {cause}", path.display()));
            return Self::open(&path)
                .map_err(|error| unusable(error.message().to_owned()).with_help("unset SEGFUSE_NVRTC"));
        }
        let folders = search_folders();
        let files = MAJOR_VERSIONS
            .into_iter()
            .filter(|major| *major <= driver_major)
            .map(|major| format!("libnvrtc.so.{major}"));
        let mut paths = files.flat_map(|file| folders.iter().map(move |folder| folder.join(&file)));
        paths.find_map(|path| Self::open(&path).ok()).ok_or_else(|| {
            let wheel = if driver_major == 12 { "nvidia-cuda-nvrtc-cu12" } else { "nvidia-cuda-nvrtc" };
            let install = match PACKAGES.get() {
                Some(_) => format!("pip install 'segfuse[cu{}]'", driver_major.clamp(12, 13)),
                None => format!("python3 -m venv ~/.nvrtc && . ~/.nvrtc/bin/activate && pip install {wheel}"),
            };
            gpu_error("no usable GPU: NVRTC, the CUDA run-time compiler, is not installed").with_help(format!(
                "run `{install}`; or install the CUDA toolkit, or name the library in SEGFUSE_NVRTC"
            ))
        })
    }

    fn open(path: &Path) -> Result<Self> {
        // SAFETY: the library is NVIDIA's, or one that the user named.
        let library = unsafe { Library::new(path) }.map_err(|error| {
            gpu_error(std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string))
        })?;
        let mut compiler = Self { library: ManuallyDrop::new(library), path: path.into(), version: (0, 0) };
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the signature is that of nvrtc.h, and the pointers are to locals.
        unsafe {
            compiler.function::<unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int>("nvrtcVersion")?(
                &mut major, &mut minor,
            )
        };
        compiler.version = (major, minor);
        // NVRTC opens this by name, and so finds a wheel's copy only if it is loaded already.
        let builtins = path.with_file_name(format!("libnvrtc-builtins.so.{major}.{minor}"));
        // SAFETY: as for the library itself.
        std::mem::forget(unsafe { Library::new(&builtins) });
        Ok(compiler)
    }

    /// # Safety
    /// `F` must be the function's signature.
    unsafe fn function<F>(&self, name: &str) -> Result<Symbol<'_, F>> {
        // SAFETY: the caller vouches for the signature.
        unsafe { self.library.get(name) }.map_err(|_| gpu_error(format!("NVRTC has no function `{name}`")))
    }

    pub(crate) fn options(&self, capability: u32) -> Vec<String> {
        // Fused multiply-adds would round differently from the CPU. The warnings are for unused variables and loops.
        let fixed = ["-std=c++17", "--fmad=false", "--device-int128", "-default-device", "-diag-suppress=128,177"];
        // Saves a quarter of the time where there are cores. `--Ofast-compile` saves more, but slows kernels up to threefold.
        let threads = (self.version >= (12, 9)).then_some("--split-compile=4");
        fixed.into_iter().chain(threads).map(String::from).chain([format!("-arch=sm_{capability}")]).collect()
    }

    /// A cubin for a compute capability such as 75 or 90.
    pub fn compile(&self, source: &str, capability: u32) -> Result<Vec<u8>> {
        let (names, headers): (Vec<_>, Vec<_>) = segfuse_kernels::headers().into_iter().unzip();
        let (names, headers) = (CTexts::new(names)?, CTexts::new(headers)?);
        let (source, options) =
            (CString::new(source).map_err(Error::internal)?, CTexts::new(self.options(capability))?);
        // SAFETY: the signatures are those of nvrtc.h, the texts outlive the program, and it is destroyed last.
        unsafe {
            type Create =
                unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Texts, Texts) -> c_int;
            let create = self.function::<Create>("nvrtcCreateProgram")?;
            let compile =
                self.function::<unsafe extern "C" fn(Program, c_int, Texts) -> c_int>("nvrtcCompileProgram")?;
            let destroy = self.function::<unsafe extern "C" fn(*mut Program) -> c_int>("nvrtcDestroyProgram")?;
            let mut program = std::ptr::null_mut();
            if create(
                &mut program,
                source.as_ptr(),
                c"stage.cu".as_ptr(),
                names.len(),
                headers.as_ptr(),
                names.as_ptr(),
            ) != 0
            {
                return Err(gpu_error("NVRTC could not start a compilation"));
            }
            let cubin = match compile(program, options.len(), options.as_ptr()) {
                0 => self.output(program, "CUBIN"),
                _ => self.output(program, "ProgramLog").and_then(|log| {
                    let log = String::from_utf8_lossy(&log);
                    Err(gpu_error(format!("NVRTC could not compile a kernel:\n{}", log.trim_end_matches(['\0', '\n']))))
                }),
            };
            destroy(&mut program);
            cubin
        }
    }

    /// # Safety
    /// `program` must be alive.
    unsafe fn output(&self, program: Program, what: &str) -> Result<Vec<u8>> {
        // SAFETY: the signatures are those of nvrtc.h, and the vector has the size that NVRTC asked for.
        unsafe {
            let size_of =
                self.function::<unsafe extern "C" fn(Program, *mut usize) -> c_int>(&format!("nvrtcGet{what}Size"))?;
            let get = self.function::<unsafe extern "C" fn(Program, *mut u8) -> c_int>(&format!("nvrtcGet{what}"))?;
            let mut size = 0;
            size_of(program, &mut size);
            let mut bytes = vec![0; size];
            match get(program, bytes.as_mut_ptr()) {
                0 => Ok(bytes),
                code => Err(gpu_error(format!("NVRTC could not hand over its {what} (error {code})"))),
            }
        }
    }
}

/// The running Python's wheels, the loader's own path (as an empty folder), the toolkit, and the active environment's
/// wheels. Never the working directory, whose files may be anyone's.
fn search_folders() -> Vec<PathBuf> {
    let from_environment = |names: &'static [&str]| names.iter().filter_map(env::var_os).map(PathBuf::from);
    let toolkits = from_environment(&["CUDA_HOME", "CUDA_PATH"]).chain(["/usr/local/cuda".into(), "/opt/cuda".into()]);
    let environments = from_environment(&["VIRTUAL_ENV", "CONDA_PREFIX"]);
    let pythons = environments.filter_map(|root| root.join("lib").read_dir().ok()).flatten().flatten();
    let wheels = |packages: &Path| ["nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib"].map(|wheel| packages.join(wheel));
    (PACKAGES.get().into_iter().flatten().flat_map(|packages| wheels(packages)))
        .chain([PathBuf::new()])
        .chain(toolkits.map(|root| root.join("lib64")))
        .chain(pythons.flat_map(|python| wheels(&python.path().join("site-packages"))))
        .collect()
}

/// An array of C strings.
struct CTexts {
    pointers: Vec<*const c_char>,
    _owners: Vec<CString>,
}

impl CTexts {
    fn new(texts: Vec<impl Into<Vec<u8>>>) -> Result<Self> {
        let owners: Vec<_> = texts.into_iter().map(CString::new).collect::<Result<_, _>>().map_err(Error::internal)?;
        Ok(Self { pointers: owners.iter().map(|text| text.as_ptr()).collect(), _owners: owners })
    }

    fn len(&self) -> c_int {
        self.pointers.len() as c_int
    }

    fn as_ptr(&self) -> Texts {
        self.pointers.as_ptr()
    }
}
