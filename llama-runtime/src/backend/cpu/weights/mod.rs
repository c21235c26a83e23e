//! Our kernels for a model's weights, and for the small operations between them.
//!
//! The graph stays llama.cpp's, as do the weights and every buffer. Just before the CPU backend
//! runs a graph, we replace runs of the nodes that we compute faster with steps of our own.

mod recognize;
mod rewrite;
mod rope;
mod step;
mod types;

use llama_kernels::{Isa, Multiplication, OPTIMIZED};
use llama_sys as sys;

use self::rewrite::RewrittenGraph;
pub use self::types::WeightType;
use crate::backend::cpu::{custom, isa};
use crate::ggml::Tensor;
use crate::{Result, catch};

/// Whether contexts use our kernels. llama.cpp is optimised in every build, and does better on
/// processors without dot products.
pub fn uses_our_kernels() -> bool {
    OPTIMIZED && isa().is_ok_and(Isa::has_dot_products)
}

/// Makes a context use our kernels, in the builds and on the processors where they beat llama.cpp's.
///
/// # Safety
/// The context is live, and nothing else is using it.
pub unsafe fn use_our_kernels(context: *mut sys::llama_context) -> Result<()> {
    isa()?;
    if uses_our_kernels() {
        // SAFETY: the caller's promise.
        unsafe { sys::lrs_cpu_intercept(context, Some(run)) };
    }
    Ok(())
}

/// The most scratch that our kernels take for these nodes, which need not be allocated.
pub fn scratch_bytes(nodes: impl Iterator<Item = Tensor>, threads: usize) -> usize {
    let (mut rounded, mut table) = (0, 0);
    for node in nodes.filter(|_| uses_our_kernels()) {
        let [head, rows @ ..] = node.size();
        match (node.raw().op, node.source(0)) {
            (sys::GGML_OP_ROPE, _) => table = table.max(head * rows[1] * size_of::<f32>()),
            (sys::GGML_OP_MUL_MAT | sys::GGML_OP_MUL_MAT_ID, Some(matrix))
                if let Some(encoding) = recognize::encoding(matrix) =>
            {
                let lines = Multiplication::scratch_lines(
                    encoding,
                    matrix.size()[0],
                    rows.iter().product(),
                    threads,
                );
                rounded = rounded.max(custom::scratch_bytes(lines));
            }
            _ => {}
        }
    }
    rounded + table
}

unsafe extern "C" fn run(
    backend: sys::ggml_backend_t,
    graph: *mut sys::ggml_cgraph,
) -> sys::ggml_status {
    // SAFETY: ggml passes the CPU backend, and a graph that is allocated for it. The rewritten graph outlives
    // the run, which ends before the call does.
    let run = || unsafe {
        let nodes = (0..sys::ggml_graph_n_nodes(graph))
            .filter_map(|index| Tensor::new(sys::ggml_graph_node(graph, index)));
        let mut rewritten = RewrittenGraph::new(isa()?, nodes)?;
        let mut nodes = rewritten.nodes();
        Ok(sys::lrs_cpu_run(
            backend,
            graph,
            nodes.as_mut_ptr(),
            nodes.len(),
        ))
    };
    catch(run).unwrap_or(sys::GGML_STATUS_FAILED)
}
