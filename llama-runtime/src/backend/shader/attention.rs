//! Plans attention: the cells are split among workgroups, and their partial results are merged.

use llama_kernels::Side;

use super::dispatch::{Dispatch, DispatchList, Kernel, long_grid, row_place};
use super::matrices::Matrices;
use super::partition::{Partition, reduction_bytes};
use super::task::{MATRIX_TOKENS, Partials, Segment, Task};
use crate::ops::Attend;
use crate::{Result, unsupported};

impl DispatchList<'_> {
    pub(super) fn attend(&mut self, node: &Attend) -> Result<()> {
        let task = Task::new(node);
        if self.node.bytes() < task.words * size_of::<u32>() {
            return Err(unsupported!("the node has no room for scratch"));
        }
        let partials = match Matrices::new(self.limits, &task) {
            Some(matrices) => self.attend_on_matrices(&matrices)?,
            None => self.attend_in_place(&task)?,
        };
        self.wait();
        self.merge(&task, &partials)
    }

    /// One dispatch for each segment, which reads its rows where they are stored.
    fn attend_in_place(&mut self, task: &Task) -> Result<Partials> {
        let partitions: Vec<_> = (task.segments.iter())
            .map(|segment| Partition::new(self.limits, task, segment))
            .collect();
        let work = || task.segments.iter().zip(&partitions);
        let splits = |(segment, partition): (&Segment, &Partition)| {
            segment.tiles.div_ceil(partition.split_tiles)
        };
        let partials = Partials(work().map(splits).collect());
        for (number, (segment, partition)) in work().enumerate() {
            let [keys, values] = segment.stores.map(|store| Some(store.tensor));
            let (queries, mask) = (Some(task.node.queries), Some(segment.mask));
            self.add(Dispatch {
                kernel: partition.kernel,
                format: segment.format,
                threads: partition.threads,
                constants: &partition.constants,
                tensors: [keys, values, task.node.conditioning, queries, mask, None],
                arguments: &task.arguments(
                    segment,
                    Side::BOTH.map(|side| segment.place(side, 0)),
                    [segment.tiles, partition.split_tiles],
                    task.place_of(&partials, number),
                ),
                grid: [
                    task.stored_heads(),
                    partials.0[number],
                    partition.row_groups,
                ],
                shared_bytes: partition.shared_bytes,
            })?;
        }
        Ok(partials)
    }

    fn merge(&mut self, task: &Task, partials: &Partials) -> Result<()> {
        let [first_partial, partial_stride] = task.place_of(partials, 0);
        let (of_cache, partials) = (partials.0[0], partials.0.iter().sum());
        let (node, format) = (task.node, task.segments[0].format);
        let (size, rows) = (format.width(Side::Values), task.streams * task.tokens);
        let coded = if format.packing(Side::Values).is_some() {
            of_cache
        } else {
            0
        };
        // A thread adds four values of some of the partials.
        let wanted = match (task.tokens, partials) {
            (MATRIX_TOKENS.., _) => 32,
            (_, ..=16) => 128,
            _ => 256,
        };
        let threads = wanted
            .min(self.limits.threads)
            .max((size / 4).next_power_of_two());
        let [keys, values] = node.current_kv.map_or([None; 2], |rows| rows.map(Some));
        self.add(Dispatch {
            kernel: Kernel::Merge,
            format,
            threads,
            constants: &[],
            tensors: [
                keys,
                values,
                node.conditioning,
                Some(node.queries),
                node.sinks,
                None,
            ],
            arguments: &[
                &[
                    rows,
                    task.tokens,
                    task.padded_tokens,
                    task.heads,
                    task.kv_heads,
                ][..],
                &[first_partial, partial_stride, partials, coded],
                &[node.sinks.is_some(), node.current_kv.is_some()].map(usize::from),
                [Some(node.queries), keys, values]
                    .map(row_place)
                    .as_flattened(),
                &[node.scale, node.softcap].map(|number| number.to_bits() as usize),
            ]
            .concat(),
            grid: long_grid(task.heads, rows),
            shared_bytes: 4 * size + 32 * threads + reduction_bytes(threads),
        })
    }
}
