//! Progress bars on standard error. They show only on a terminal, and vanish when done.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use llama::hub::{Progress, Stage};

use crate::stderr::note;

const STEPS: u64 = 1000;

fn bar(length: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    ProgressBar::new(length)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}

/// A callback that draws the fraction that it is given, from 0 to 1.
pub fn fraction(label: &'static str) -> impl Fn(f32) + Send + Sync + 'static {
    let bar = bar(STEPS, "{msg} {wide_bar} {percent}%").with_message(label);
    move |fraction| {
        if fraction < 1.0 {
            bar.set_position((fraction * STEPS as f32) as u64);
        } else {
            bar.finish_and_clear();
        }
    }
}

/// A callback that draws each download and import. Off a terminal it prints one line for each.
pub fn transfer() -> impl FnMut(Progress<'_>) {
    let mut current: Option<ProgressBar> = None;
    move |progress| {
        let verb = match progress.stage {
            Stage::Download => "Downloading",
            _ => "Importing",
        };
        let label = format!("{verb} {}", progress.name);
        current.take_if(|bar| bar.message() != label);
        let bar = current.get_or_insert_with(|| {
            let bar = bar(progress.total, "{msg} {wide_bar} {bytes}/{total_bytes}");
            if bar.is_hidden() {
                note!("{label}");
            }
            bar.with_message(label)
        });
        bar.set_position(progress.done);
    }
}
