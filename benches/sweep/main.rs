//! Looks for slow corners: `cargo bench --bench sweep [FILTER]`, which filters by case. `KV` lists
//! other types.
//!
//! Each row gives the time of a baseline, which is llama.cpp's own f16 cache unless the work is
//! named with another, and then how many times as fast each of our types is. Cases that end in
//! `10x` have ten times the input, and should take no more than ten times as long.

mod checkpoint;
mod command;
mod files;
mod passes;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use llama::{KvType, Token};
use llama_testkit::{Kind, Synthetic, TensorType};

static TYPES: LazyLock<Vec<KvType>> = LazyLock::new(|| {
    let names = std::env::var("KV").unwrap_or("f16,q8_0,turbo4,fit3".into());
    names.split(',').map(|name| name.parse().unwrap()).collect()
});

/// The model that cases start from.
fn model(kind: Kind) -> Synthetic {
    Synthetic::new(kind)
        .width(512)
        .feed_forward(1024)
        .heads(8, 2)
        .context(1 << 18)
        .window(1024)
        .weights(TensorType::Q8_0)
}

fn tokens(count: usize) -> Vec<Token> {
    (0..count)
        .map(|index| (3 + index * 37 % 256) as Token)
        .collect()
}

fn is_wanted(case: &str) -> bool {
    let mut filters = std::env::args().skip(1);
    let filter = filters.find(|argument| !argument.starts_with('-'));
    filter.is_none_or(|filter| case.contains(&filter))
}

/// The wanted ones of a case's two sizes: their names and multiples.
fn sizes(case: &str) -> impl Iterator<Item = (String, usize)> {
    let both = [1, 10].map(|scale| (format!("{case} {scale}x"), scale));
    both.into_iter().filter(|(name, _)| is_wanted(name))
}

fn time<T>(work: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    drop(work());
    start.elapsed()
}

fn median_ms(mut once: impl FnMut() -> Duration) -> f64 {
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || start.elapsed() < Duration::from_millis(250) {
        times.push(once());
    }
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1e3
}

fn print_row(case: &str, work: &str, baseline_ms: f64, our_ms: &[f64]) {
    let ratios = our_ms.iter().map(|ms| format!("{:>9.2}", baseline_ms / ms));
    println!(
        "{case:<18}{work:<28}{baseline_ms:>10.3}{}",
        ratios.collect::<String>()
    );
}

fn main() {
    let types = String::from_iter(TYPES.iter().map(|kind| format!("{kind:>9}")));
    println!("{:<18}{:<28}{:>10}{types}", "case", "work", "ms");
    passes::sweep();
    files::sweep();
    command::sweep();
}
