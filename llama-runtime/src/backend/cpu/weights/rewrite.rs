//! Turns a graph's nodes into what the CPU backend runs in their place.

use std::collections::VecDeque;
use std::ops::Range;

use llama_kernels::{Isa, Product, RowOperation, Strided};
use llama_sys as sys;

use super::recognize::{self, Input, is_computed};
use super::rope::{Rope, Table};
use super::step::{Step, overlap};
use crate::Result;
use crate::ggml::Tensor;

/// How many nodes ahead to look for products of the same input. Biases, norms and RoPE lie between
/// those for queries, keys and values.
const REACH: usize = 10;

#[allow(clippy::large_enum_variant)] // Most entries are steps.
enum Entry {
    Upstream(*mut sys::ggml_tensor),
    Ours(Step),
}

pub(super) struct RewrittenGraph {
    isa: Isa,
    entries: Vec<Entry>,
    tables: Vec<Table>,
}

impl RewrittenGraph {
    /// # Safety
    /// The nodes are allocated for the CPU backend, and stay so while the graph lives.
    pub unsafe fn new(isa: Isa, nodes: impl Iterator<Item = Tensor>) -> Result<Self> {
        let mut waiting: VecDeque<_> = nodes.filter(|&node| is_computed(node)).collect();
        let mut graph = Self {
            isa,
            entries: Vec::with_capacity(waiting.len()),
            tables: Vec::new(),
        };
        while let Some(node) = waiting.pop_front() {
            if let Some((operation, rows)) = recognize::row_operation(node) {
                graph.operate(node, operation, rows);
            } else if let Some(rope) = Rope::of(node) {
                let operation = rope.operation(graph.table(rope)?);
                graph.operate(node, operation, rope.tokens);
            // SAFETY: the caller's promise.
            } else if let Some((first, input)) = unsafe { recognize::product(isa, node) } {
                let mut products = vec![first];
                // SAFETY: the same.
                unsafe { take_siblings(isa, node, input, &mut waiting, &mut products) };
                if input.repeats > 1 {
                    // Operations on a row would be repeated with it.
                    graph
                        .entries
                        .push(Entry::Ours(Step::new(isa, node, input.tokens)));
                }
                graph
                    .step(node, input.tokens, &[input.rows], None)
                    .multiply(input, products);
            } else {
                graph.entries.push(Entry::Upstream(node.as_ptr()));
            }
        }
        Ok(graph)
    }

    /// What to run. The graph must then stay as it is.
    pub fn nodes(&mut self) -> Vec<*mut sys::ggml_tensor> {
        let node = |entry: &mut Entry| match entry {
            Entry::Upstream(node) => *node,
            Entry::Ours(step) => step.node(),
        };
        self.entries.iter_mut().map(node).collect()
    }

    fn operate(&mut self, node: Tensor, operation: RowOperation, rows: usize) {
        self.step(node, rows, &operation.operands, Some(operation.output))
            .push(operation);
    }

    /// The last step if it can take such work, or else a new one.
    fn step(
        &mut self,
        node: Tensor,
        rows: usize,
        read: &[Strided],
        written: Option<Strided>,
    ) -> &mut Step {
        if !matches!(self.entries.last(), Some(Entry::Ours(step)) if step.can_continue(rows, read, written))
        {
            self.entries
                .push(Entry::Ours(Step::new(self.isa, node, rows)));
        }
        match self.entries.last_mut() {
            Some(Entry::Ours(step)) => step,
            _ => unreachable!("the last entry is a step"),
        }
    }

    fn table(&mut self, rope: Rope) -> Result<&mut Table> {
        if let Some(index) = self.tables.iter().position(|table| table.suits(rope)) {
            return Ok(&mut self.tables[index]);
        }
        let (index, mut table) = (self.tables.len(), Table::new(rope)?);
        self.entries.push(Entry::Upstream(table.node()));
        self.tables.push(table);
        Ok(&mut self.tables[index])
    }
}

fn addresses(tensor: Tensor) -> Range<usize> {
    let start = tensor.raw().data.addr();
    start..start + tensor.bytes()
}

fn sources(node: Tensor) -> impl Iterator<Item = Range<usize>> {
    let sources = (0..sys::GGML_MAX_SRC as usize).filter_map(move |index| node.source(index));
    sources.map(addresses)
}

/// Takes out of `waiting` the products of `input` that can run together with `first`: those whose
/// results land in memory that no node before them still uses.
///
/// # Safety
/// As for [`RewrittenGraph::new`].
unsafe fn take_siblings(
    isa: Isa,
    first: Tensor,
    input: Input,
    waiting: &mut VecDeque<Tensor>,
    products: &mut Vec<Product<'static>>,
) {
    let shares_input = |node: &Tensor| node.raw().src[1] == first.raw().src[1];
    let Some(last) = waiting.iter().take(REACH).rposition(shares_input) else {
        return;
    };
    let read: Vec<_> = sources(first).collect();
    let (mut in_use, mut index) = (vec![addresses(first)], 0);
    for _ in 0..=last {
        let (node, output) = (waiting[index], addresses(waiting[index]));
        if read.iter().any(|range| overlap(range, &output)) {
            return;
        }
        if shares_input(&node)
            && !in_use.iter().any(|range| overlap(range, &output))
            // SAFETY: the caller's promise.
            && let Some((product, own_input)) = unsafe { recognize::product(isa, node) }
            && own_input == input
        {
            products.push(product);
            waiting.remove(index);
        } else {
            in_use.extend(sources(node));
            index += 1;
        }
        in_use.push(output);
    }
}
