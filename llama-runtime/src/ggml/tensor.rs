//! Handles on ggml's tensors and graphs.

use std::ffi::{CStr, c_char};
use std::ptr::NonNull;

use bytemuck::Pod;
use llama_kernels::{Rows, SharedSlice};
use llama_sys as sys;

use crate::{Error, Result};

/// The result of an `lrs_` function that returns whether it succeeded.
pub(crate) fn checked(succeeded: bool) -> Result<()> {
    if succeeded {
        return Ok(());
    }
    // SAFETY: the message is null or a C string that lasts until the next exception.
    let message = unsafe { string(sys::lrs_take_exception()) };
    Err(Error::Native(message.unwrap_or("no reason given".into())))
}

/// # Safety
/// `text` is null or a C string.
pub(crate) unsafe fn string(text: *const c_char) -> Option<String> {
    // SAFETY: the caller's promise.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })?;
    Some(text.to_string_lossy().into_owned())
}

/// A tensor whose description is alive. Its data may not be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tensor(NonNull<sys::ggml_tensor>);

impl Tensor {
    /// # Safety
    /// `raw` is null, or it and its sources outlive every use of the result.
    pub unsafe fn new(raw: *const sys::ggml_tensor) -> Option<Self> {
        NonNull::new(raw.cast_mut()).map(Self)
    }

    /// For ggml's functions.
    pub fn as_ptr(self) -> *mut sys::ggml_tensor {
        self.0.as_ptr()
    }

    /// The description.
    pub fn raw(&self) -> &sys::ggml_tensor {
        // SAFETY: promised to `new`.
        unsafe { self.0.as_ref() }
    }

    /// Elements along each dimension, the innermost first.
    pub fn size(self) -> [usize; 4] {
        self.raw().ne.map(|size| size as usize)
    }

    /// Bytes from the first element to the end of the last.
    pub fn bytes(self) -> usize {
        // SAFETY: this reads only the description.
        unsafe { sys::ggml_nbytes(self.as_ptr()) }
    }

    /// The tensor that owns the data: the one that this views, or itself.
    pub(crate) fn viewed(self) -> Self {
        // SAFETY: promised to `new`.
        unsafe { Self::new(self.raw().view_src) }.unwrap_or(self)
    }

    /// One of the tensors that a node reads.
    pub fn source(self, index: usize) -> Option<Self> {
        // SAFETY: promised to `new`.
        unsafe { Self::new(self.raw().src[index]) }
    }

    /// All the tensors that a node reads.
    pub(crate) fn sources(self) -> impl Iterator<Item = Self> {
        (0..sys::GGML_MAX_SRC as usize).filter_map(move |index| self.source(index))
    }

    pub(crate) fn is_on_host(self) -> bool {
        let buffer = self.raw().buffer;
        // SAFETY: a tensor's buffer outlives it.
        !buffer.is_null() && unsafe { sys::ggml_backend_buffer_is_host(buffer) }
    }

    /// # Safety
    /// The data is in host memory, and nothing writes it during `'a`.
    pub(crate) unsafe fn data<'a, T: Pod>(self) -> &'a [T] {
        // SAFETY: the caller's promise; ggml aligns data for any of our types.
        unsafe { std::slice::from_raw_parts(self.raw().data.cast(), self.bytes() / size_of::<T>()) }
    }

    /// # Safety
    /// The data is in host memory, and nothing else uses it during `'a`.
    pub(crate) unsafe fn data_mut<'a, T: Pod>(self) -> &'a mut [T] {
        // SAFETY: as for `data`.
        unsafe {
            std::slice::from_raw_parts_mut(self.raw().data.cast(), self.bytes() / size_of::<T>())
        }
    }

    /// # Safety
    /// The data is in host memory, and only one pool uses it during `'a`.
    pub(crate) unsafe fn shared<'a, T: Pod>(self) -> SharedSlice<'a, T> {
        // SAFETY: as for `data`.
        unsafe { SharedSlice::from_raw(self.raw().data.cast(), self.bytes() / size_of::<T>()) }
    }

    /// Views f32 `[size, heads, tokens]` as rows of these floats.
    pub(crate) fn rows(self, floats: &[f32]) -> Rows<'_> {
        let [_, head_stride, token_stride, _] = self.raw().nb.map(|bytes| bytes / size_of::<f32>());
        Rows {
            floats,
            token_stride,
            head_stride,
        }
    }

    /// Copies into an allocated tensor on any device, from byte `offset`.
    pub fn write<T: Pod>(self, offset: usize, data: &[T]) -> Result<()> {
        self.check_range(offset, size_of_val(data))?;
        // SAFETY: the tensor has this range.
        checked(unsafe {
            sys::lrs_tensor_write(
                self.as_ptr(),
                offset,
                data.as_ptr().cast(),
                size_of_val(data),
            )
        })
    }

    /// Copies out of an allocated tensor on any device, from byte `offset`.
    pub fn read<T: Pod>(self, offset: usize, data: &mut [T]) -> Result<()> {
        self.check_range(offset, size_of_val(data))?;
        // SAFETY: the tensor has this range.
        checked(unsafe {
            sys::lrs_tensor_read(
                self.as_ptr(),
                offset,
                data.as_mut_ptr().cast(),
                size_of_val(data),
            )
        })
    }

    fn check_range(self, offset: usize, size: usize) -> Result<()> {
        let inside = !self.raw().data.is_null() && offset + size <= self.bytes();
        inside
            .then_some(())
            .ok_or_else(|| Error::Internal("a copy reaches outside its tensor".into()))
    }
}

/// A graph under construction.
#[derive(Clone, Copy)]
pub struct Graph(pub(crate) sys::lrs_graph);

impl Graph {
    pub(crate) const FEW_NODES: usize = 64;

    /// # Safety
    /// The context and the graph have room for all that is added, and outlive every use of it.
    pub unsafe fn new(raw: sys::lrs_graph) -> Self {
        Self(raw)
    }

    /// Wraps what a ggml constructor makes in this graph's context.
    ///
    /// # Safety
    /// `construct` returns a tensor of that context, whose sources live as long as it does.
    pub unsafe fn make(
        self,
        construct: impl FnOnce(*mut sys::ggml_context) -> *mut sys::ggml_tensor,
    ) -> Tensor {
        Tensor(
            NonNull::new(construct(self.0.context)).expect("ggml's constructors return a tensor"),
        )
    }

    /// A tensor with no operation, of up to four dimensions.
    pub fn tensor<const N: usize>(self, element: sys::ggml_type, size: [usize; N]) -> Tensor {
        const { assert!(N > 0 && N <= 4) };
        let size = size.map(|size| size as i64);
        // SAFETY: promised to `new`.
        unsafe {
            self.make(|context| sys::ggml_new_tensor(context, element, N as i32, size.as_ptr()))
        }
    }

    /// A tensor that the host fills before each pass.
    pub fn input<const N: usize>(self, element: sys::ggml_type, size: [usize; N]) -> Tensor {
        let tensor = self.tensor(element, size);
        // SAFETY: the tensor is alive.
        unsafe { sys::ggml_set_input(tensor.as_ptr()) };
        tensor
    }

    /// A further graph in the same context, of at most [`Self::FEW_NODES`].
    pub(crate) fn sibling(self) -> Self {
        // SAFETY: promised to `new`.
        let nodes = unsafe { sys::ggml_new_graph_custom(self.0.context, Self::FEW_NODES, false) };
        Self(sys::lrs_graph { nodes, ..self.0 })
    }

    /// Schedules a node, after all that was scheduled before.
    pub fn schedule(self, node: Tensor) -> Tensor {
        // SAFETY: promised to `new`.
        unsafe { sys::ggml_build_forward_expand(self.0.nodes, node.as_ptr()) };
        node
    }
}
