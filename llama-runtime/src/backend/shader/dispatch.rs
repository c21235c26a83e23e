//! The kernels, and one launch of one of them.

use std::ffi::CStr;

use llama_kernels::ShaderFormat;
use llama_sys as sys;

use crate::ggml::Tensor;
use crate::{Result, unsupported};

/// Passes each kernel and the stem of its file to a macro.
macro_rules! with_kernels {
    ($receiver:ident) => {
        $receiver! {
            Write "write"
            Copy "copy"
            Clear "clear"
            Expand "expand"
            Attend "attend"
            AttendHalf "attend_half"
            AttendFragments "attend_fragments"
            Prepare "prepare"
            Summarize "summarize"
            Unpack "unpack"
            UnpackWindow "unpack_window"
            AttendMatrix "attend_matrix"
            Merge "merge"
        }
    };
}
#[allow(unused_imports, reason = "only a GPU backend uses it")]
pub(super) use with_kernels;

macro_rules! declare {
    ($($kernel:ident $name:literal)*) => {
        /// One of the `.comp` files in `shaders/`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kernel {
            $(#[doc = $name] $kernel,)*
        }

        impl Kernel {
            /// Every kernel.
            #[cfg(feature = "vulkan")]
            pub const ALL: &[Self] = &[$(Self::$kernel),*];

            /// The stem of its file.
            pub fn name(self) -> &'static CStr {
                static NAMES: &[&str] = &[$(concat!($name, "\0")),*];
                CStr::from_bytes_with_nul(NAMES[self as usize].as_bytes()).unwrap_or_default()
            }
        }
    };
}
with_kernels!(declare);

/// Vulkan promises this many workgroups along each axis.
const LONGEST_AXIS: usize = 65535;
/// No device needs bindings to be aligned more than this.
const BINDING_ALIGNMENT: usize = 256;

/// The dispatches of one node.
pub(super) struct DispatchList<'a> {
    pub limits: &'a sys::lrs_gpu_limits,
    pub node: Tensor,
    pub dispatches: Vec<sys::lrs_gpu_dispatch>,
    next_waits: bool,
}

pub(super) struct Dispatch<'a> {
    pub kernel: Kernel,
    pub format: &'static ShaderFormat,
    pub threads: usize,
    /// The kernel's own, which follow the format's.
    pub constants: &'a [usize],
    /// From binding 1; `None` is the node. A kernel adds [`first_element`] to its index into any that may be a view.
    pub tensors: [Option<Tensor>; sys::LRS_GPU_BINDINGS as usize],
    /// The bits of a float count as a number.
    pub arguments: &'a [usize],
    pub grid: [usize; 3],
    pub shared_bytes: usize,
}

impl<'a> DispatchList<'a> {
    pub fn new(limits: &'a sys::lrs_gpu_limits, node: Tensor) -> Self {
        Self {
            limits,
            node,
            dispatches: Vec::new(),
            next_waits: false,
        }
    }

    /// What is added from here on runs after what was added before.
    pub fn wait(&mut self) {
        self.next_waits = true;
    }

    /// Adds a dispatch, or says which limit it passes.
    pub fn add(&mut self, dispatch: Dispatch) -> Result<()> {
        let limits = self.limits;
        let bindings = dispatch
            .tensors
            .map(|tensor| binding(tensor.unwrap_or(self.node)));
        let largest = bindings
            .iter()
            .fold(0, |largest, binding| binding.size.max(largest));
        let longest = dispatch.grid.into_iter().fold(0, usize::max);
        for (needed, offered, unit) in [
            (dispatch.threads, limits.threads, "threads in a workgroup"),
            (
                dispatch.shared_bytes,
                limits.shared_bytes,
                "bytes of shared memory",
            ),
            // Kernels count halves in signed words.
            (
                largest,
                limits.binding_bytes.min(u32::MAX as usize),
                "bytes in a buffer",
            ),
            (longest, LONGEST_AXIS, "workgroups"),
        ] {
            if needed > offered {
                return Err(unsupported!(
                    "the kernel needs {needed} {unit}, and the device offers {offered}"
                ));
            }
        }

        let format = dispatch.format;
        let own_constants = dispatch.constants.iter().map(|&constant| constant as i32);
        let constants = [dispatch.threads as i32]
            .into_iter()
            .chain(format.constants.iter().copied());
        let on_matrices = matches!(
            dispatch.kernel,
            Kernel::AttendMatrix | Kernel::AttendFragments
        );
        self.dispatches.push(sys::lrs_gpu_dispatch {
            kernel: dispatch.kernel.name().as_ptr(),
            constants: padded(constants.chain(own_constants)),
            subgroup: if on_matrices {
                limits.subgroup as u32
            } else {
                0
            },
            tables: format.tables.as_ptr(),
            table_words: format.tables.len(),
            bindings,
            arguments: padded(dispatch.arguments.iter().map(|&argument| argument as u32)),
            grid: dispatch.grid.map(|groups| groups as u32),
            waits: std::mem::take(&mut self.next_waits),
        });
        Ok(())
    }
}

fn padded<T: Default, const N: usize>(mut items: impl Iterator<Item = T>) -> [T; N] {
    std::array::from_fn(|_| items.next().unwrap_or_default())
}

fn binding(tensor: Tensor) -> sys::lrs_gpu_binding {
    let skipped = tensor.raw().view_offs % BINDING_ALIGNMENT;
    sys::lrs_gpu_binding {
        tensor: tensor.viewed().as_ptr(),
        offset: tensor.raw().view_offs - skipped,
        size: skipped + tensor.bytes(),
    }
}

/// Where a tensor starts in its binding, and its strides along the last three dimensions, in elements.
pub(super) fn first_element(tensor: Tensor) -> [usize; 4] {
    let [element, a, b, c] = tensor.raw().nb;
    [tensor.raw().view_offs % BINDING_ALIGNMENT, a, b, c].map(|bytes| bytes / element)
}

/// Where rows start in their binding, and their strides by token and by head. Zeros for none.
pub(super) fn row_place(rows: Option<Tensor>) -> [usize; 3] {
    let [first, head_stride, token_stride, _] = rows.map(first_element).unwrap_or_default();
    [first, token_stride, head_stride]
}

/// A grid whose second index is `long_index()`. It may run a little past `long`.
pub(super) fn long_grid(short: usize, long: usize) -> [usize; 3] {
    let layers = long.div_ceil(LONGEST_AXIS).max(1);
    [short, long.div_ceil(layers), layers]
}
