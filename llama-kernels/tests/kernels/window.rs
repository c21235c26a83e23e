use fastrand::Rng;
use llama_kernels::{HIDDEN, SINKS, Window};

/// Feeds random batches, with rollbacks, where a token's cell is its position.
#[test]
fn each_query_reads_exactly_its_window_however_tokens_are_batched() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let span = rng.usize(1..200);
        let mut window = Window::new(span, 0, 8192).unwrap();
        let mut length = 0;
        for _ in 0..20 {
            let tokens = rng.choice([1, 2, 7, 33, 64, 256]).unwrap();
            let batch: Vec<u32> = (length..length + tokens).collect();
            length += tokens;
            let placement = window
                .place(&batch, |cell| (cell < length).then_some(cell as i32))
                .unwrap();
            let mut copies = placement.readable;
            if !window.has_room_for(batch.len()) {
                copies.extend(batch.iter().copied().map(Some));
            }
            let copies: Vec<_> = copies
                .iter()
                .map(|cell| cell.map(|cell| (cell, cell as i32)))
                .collect();

            for &query in &batch {
                let mut cache_mask: Vec<u16> = (0..length)
                    .map(|cell| if cell <= query { 0 } else { HIDDEN })
                    .collect();
                let mut copy_mask = vec![0; copies.len()];
                window.split_mask(query as i32, &copies, &mut cache_mask, &mut copy_mask);
                let mut exact: Vec<u32> = copies
                    .iter()
                    .zip(copy_mask)
                    .filter(|(_, mask)| *mask == 0)
                    .map(|(copy, _)| copy.unwrap().0)
                    .collect();
                exact.sort_unstable();
                let (near, far): (Vec<u32>, Vec<u32>) = (0..=query)
                    .partition(|&cell| (cell as usize) < SINKS || ((query - cell) as usize) < span);
                assert_eq!(exact, near, "seed {seed}");
                assert_eq!(
                    (0..length)
                        .filter(|&cell| cache_mask[cell as usize] == 0)
                        .collect::<Vec<_>>(),
                    far
                );
            }
            length -= rng.u32(..tokens.min(32));
        }
    }
}

#[test]
fn a_window_too_large_for_memory_gives_its_size() {
    let slots = usize::MAX / 32 + 1;
    let error = Window::new(slots, 0, slots).unwrap_err();
    assert_eq!(error.0, slots * size_of::<Option<u32>>());
}
