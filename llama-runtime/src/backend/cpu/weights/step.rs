//! One node of ours in place of several: operations on rows, then products of one input.
//!
//! Each thread takes a row through all the operations and rounds it for the products, so the
//! row stays in its cache, and the threads meet once where they would have met after every node.

use std::ops::Range;

use llama_kernels::{Isa, Multiplication, Product, RowOperation, Strided};
use llama_sys as sys;

use super::recognize::Input;
use super::types::WeightType;
use crate::backend::cpu::custom;
use crate::ggml::Tensor;

static KERNELS: sys::lrs_cpu_kernels = sys::lrs_cpu_kernels {
    scratch_size: Some(scratch_size),
    compute: Some(compute),
};

#[repr(C)]
pub(super) struct Step {
    /// First, so that the node which ggml hands back is the step.
    node: sys::ggml_tensor,
    isa: Isa,
    rows: usize,
    operations: Vec<RowOperation>,
    /// What the products multiply, if there are any.
    input: Option<Input>,
    products: Vec<Product<'static>>,
}

pub(super) fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

impl Step {
    /// A step that does nothing yet, and stands where `first` stood.
    pub fn new(isa: Isa, first: Tensor, rows: usize) -> Self {
        let mut node = *first.raw();
        custom::assign(&mut node, &KERNELS);
        Self {
            node,
            isa,
            rows,
            operations: Vec::new(),
            input: None,
            products: Vec::new(),
        }
    }

    /// Whether work that touches these rows can be added to the end. ggml reuses memory as soon as
    /// a node is done with it, so what overlaps must do so row for row, or be only read.
    pub fn can_continue(&self, rows: usize, read: &[Strided], written: Option<Strided>) -> bool {
        let clash =
            |a: Strided, b: Strided| a != b && overlap(&a.addresses(rows), &b.addresses(rows));
        let follows = |earlier: &RowOperation| {
            let mut touched = read.iter().copied().chain(written);
            !touched.any(|later| clash(earlier.output, later))
                && !written.is_some_and(|later| {
                    earlier
                        .operands
                        .iter()
                        .any(|&operand| clash(operand, later))
                })
        };
        self.input.is_none()
            && rows == self.rows
            && (rows == 1 || self.operations.iter().all(follows))
    }

    pub fn push(&mut self, operation: RowOperation) {
        self.operations.push(operation);
    }

    /// Ends the step with products of `input`.
    pub fn multiply(&mut self, input: Input, products: Vec<Product<'static>>) {
        (self.input, self.products) = (Some(input), products);
    }

    /// For the graph, while the step stays where it is.
    pub fn node(&mut self) -> *mut sys::ggml_tensor {
        std::ptr::from_mut(self).cast()
    }
}

fn weight_type(input: Input) -> &'static WeightType {
    WeightType::of(input.weight_type).expect("only products of our types are recognised")
}

/// Gives the expert for a row of results. ggml marks an unused one with -1.
///
/// # Safety
/// `routes` has been computed, and stays as it is while the result is in use.
unsafe fn expert_of(routes: Tensor) -> impl Fn(usize) -> Option<usize> + Sync {
    // SAFETY: the caller's promise.
    let (experts, used) = (unsafe { routes.data::<i32>() }, routes.size()[0]);
    let [step, stride, ..] = routes.raw().nb.map(|bytes| bytes / size_of::<i32>());
    move |row| {
        experts[row / used * stride + row % used * step]
            .try_into()
            .ok()
    }
}

unsafe extern "C" fn scratch_size(node: *const sys::ggml_tensor, threads: usize) -> usize {
    // SAFETY: only steps have these kernels.
    let step = unsafe { &*node.cast::<Step>() };
    step.input.map_or(0, |input| {
        custom::scratch_bytes(Multiplication::scratch_lines(
            weight_type(input).encoding,
            input.rows.width,
            step.rows,
            threads,
        ))
    })
}

unsafe extern "C" fn compute(node: *const sys::ggml_tensor, threads: *const sys::lrs_pool_thread) {
    // SAFETY: only steps have these kernels, and every thread of the pool is here with this one.
    // Each row goes to one of them, and `can_continue` has kept different rows apart.
    unsafe {
        let step = &*node.cast::<Step>();
        let operate = |row| {
            for operation in &step.operations {
                operation.run(step.isa, row);
            }
        };
        custom::join(&*threads, step.input.is_some().into(), |thread, scratch| {
            let Some(input) = step.input else {
                return thread.share(step.rows).for_each(operate);
            };
            let expert_of = input.routes.map(|routes| expert_of(routes));
            let WeightType {
                encoding, codebook, ..
            } = weight_type(input);
            let multiplication = Multiplication {
                encoding: *encoding,
                codebook,
                columns: input.rows.width,
                tokens: step.rows,
                products: &step.products,
                experts: expert_of.as_ref().map(|expert_of| expert_of as _),
            };
            multiplication.run(step.isa, thread, scratch, &|row| {
                operate(row);
                std::slice::from_raw_parts(input.rows.row(row / input.repeats), input.rows.width)
            });
        });
    }
}
