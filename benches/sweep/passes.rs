//! Passes and upkeep of a context on odd shapes, through the library.

use std::time::{Duration, Instant};

use llama::{Batch, Context, ContextOptions, KvCache, Model, ModelOptions};
use llama_testkit::{Kind, Synthetic};

use crate::{TYPES, is_wanted, median_ms, model, print_row, sizes, tokens};

const LARGEST_BATCH: usize = 512;

#[derive(Clone, Copy, Debug)]
enum Work {
    /// This many tokens for each sequence.
    Decode(usize),
    Create,
    /// Removes this many tokens from near the start.
    Shift(usize),
    Save,
    Restore,
}

struct Case {
    name: String,
    model: Synthetic,
    depth: usize,
    sequences: usize,
    work: Vec<Work>,
}

fn cases() -> Vec<Case> {
    let plain = || model(Kind::Llama);
    let case = |name: String, model| Case {
        name,
        model,
        depth: 2048,
        sequences: 1,
        work: vec![Work::Decode(1), Work::Decode(LARGEST_BATCH)],
    };
    let mut all = Vec::new();
    all.extend(
        [64, 80, 96, 256, 512]
            .map(|size| case(format!("heads of {size}"), plain().head_size(size))),
    );
    all.extend(
        [1, 3, 7, 16].map(|group| case(format!("groups of {group}"), plain().heads(2 * group, 2))),
    );
    all.push(case("one head".into(), plain().heads(1, 1)));
    all.push(Case {
        work: [2, 3, 5, 8, 16].map(Work::Decode).into(),
        ..case("small batches".into(), plain())
    });
    all.push(Case {
        sequences: 8,
        work: vec![Work::Decode(1), Work::Decode(64)],
        ..case("8 sequences".into(), plain())
    });
    all.push(case("sliding window".into(), model(Kind::SlidingWindow)));
    // Wide heads share the cost of sines and cosines, which suits llama.cpp's shift.
    for (name, model) in [
        ("upkeep", plain()),
        ("wide upkeep", plain().heads(8, 8).head_size(128)),
    ] {
        all.extend(sizes(name).map(|(name, scale)| {
            let (depth, shift) = (1024 * scale, Work::Shift);
            Case {
                depth,
                work: vec![
                    Work::Create,
                    shift(depth / 2),
                    shift(8),
                    Work::Save,
                    Work::Restore,
                ],
                ..case(name, model)
            }
        }));
    }
    all.extend([0, 128, 512, 8192, 32_768, 131_072].map(|depth| Case {
        depth,
        ..case(format!("depth {depth}"), plain().layers(1).heads(2, 1))
    }));
    all
}

/// A context at the case's depth, and its saved state.
struct Subject {
    options: ContextOptions,
    context: Context,
    state: Vec<u8>,
}

impl Subject {
    fn new(model: &Model, case: &Case, cache: KvCache) -> Self {
        // llama.cpp shifts empty cells too, so there are no more than the work needs.
        let decodes = case.work.iter().any(|work| matches!(work, Work::Decode(_)));
        let options = ContextOptions::new()
            .context_size(case.depth + if decodes { LARGEST_BATCH } else { 0 })
            .sequences(case.sequences)
            .kv_cache(cache);
        let mut context = model.context(&options).unwrap();
        for chunk in tokens(case.depth).chunks(LARGEST_BATCH) {
            context.feed(0, chunk).unwrap();
        }
        (1..case.sequences).for_each(|sequence| context.copy(0, sequence).unwrap());
        Self {
            options,
            state: context.save(0).unwrap(),
            context,
        }
    }

    fn time(&mut self, case: &Case, work: Work) -> Duration {
        let (context, start) = (&mut self.context, Instant::now());
        match work {
            Work::Decode(count) => {
                let mut batch = Batch::new();
                (0..case.sequences)
                    .for_each(|sequence| _ = batch.extend(sequence, &tokens(count), true));
                assert!(
                    context
                        .decode(&batch)
                        .unwrap()
                        .iter()
                        .all(|logits| logits[0].is_finite())
                );
            }
            Work::Create => drop(context.model().context(&self.options).unwrap()),
            Work::Shift(count) => context.shift(0, 4..4 + count).unwrap(),
            Work::Save => drop(context.save(0).unwrap()),
            Work::Restore => drop(context.restore(0, &self.state).unwrap()),
        }
        let elapsed = start.elapsed();
        if context.tokens(0).unwrap().len() < case.depth {
            context.restore(0, &self.state).unwrap();
        }
        (0..case.sequences).for_each(|sequence| context.truncate(sequence, case.depth).unwrap());
        elapsed
    }
}

pub fn sweep() {
    for case in cases().iter().filter(|case| is_wanted(&case.name)) {
        let model = Model::open(case.model.file()).unwrap();
        let repacked = ModelOptions::new().stock().open(case.model.file()).unwrap();
        let mut stock = Subject::new(&repacked, case, KvCache::default().stock());
        let mut ours = Vec::from_iter(
            TYPES
                .iter()
                .map(|&kind| Subject::new(&model, case, kind.into())),
        );
        for &work in &case.work {
            let ms = |subject: &mut Subject| median_ms(|| subject.time(case, work));
            print_row(
                &case.name,
                &format!("{work:?}"),
                ms(&mut stock),
                &Vec::from_iter(ours.iter_mut().map(ms)),
            );
        }
    }
}
