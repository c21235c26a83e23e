//! Reads a score from the outputs of a cross-encoder.

use llama_sys as sys;

use crate::{Error, Model, Result, native};

/// Which classes a model's outputs stand for.
#[derive(Debug, Clone, Copy)]
pub(super) enum Relevance {
    /// The only output, or that of a first class which means relevant.
    First,
    /// Two classes, of which the second means relevant.
    Second,
}

impl Relevance {
    pub fn of(model: &Model) -> Result<Self> {
        // SAFETY: the model is live, and gives null or a C string.
        let label =
            |index| unsafe { native::string(sys::llama_model_cls_label(model.as_ptr(), index)) };
        let classes = 0..model.get(sys::llama_model_n_cls_out);
        let labels: Vec<_> = classes.map_while(label).collect();
        let means_relevant = |label: &str| {
            let names = ["yes", "true", "relevant", "positive", "1", "label_1"];
            names.iter().any(|name| label.eq_ignore_ascii_case(name))
        };
        match &labels[..] {
            [] | [_] => Ok(Self::First),
            [first, _] if means_relevant(first) => Ok(Self::First),
            [_, second] if means_relevant(second) => Ok(Self::Second),
            _ => Err(Error::Unsupported(format!(
                "this model is not a reranker: it classifies as {}",
                labels.join(", ")
            ))),
        }
    }

    /// How many outputs [`score`](Self::score) reads.
    pub fn outputs(self) -> usize {
        match self {
            Self::First => 1,
            Self::Second => 2,
        }
    }

    pub fn score(self, outputs: &[f32]) -> f32 {
        match self {
            Self::First => outputs[0],
            // The log-odds.
            Self::Second => outputs[1] - outputs[0],
        }
    }
}
