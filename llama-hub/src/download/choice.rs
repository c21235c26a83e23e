//! Picks one model among a repository's GGUF files.

use std::collections::BTreeSet;
use std::path::Path;

use crate::error::{Error, Result};
use crate::files::has_extension;

/// Tried in turn when no quantization is named. The first is llama.cpp's default too.
const DEFAULTS: [&str; 8] = [
    "Q4_K_M", "Q4_K_S", "Q5_K_M", "Q4_0", "Q6_K", "Q8_0", "F16", "BF16",
];

/// What llama.cpp puts before the name of a head for speculative decoding.
const DRAFT_HEADS: [&str; 4] = ["mtp-", "eagle3-", "dflash-", "dspark-"];

/// One file, or the parts `STEM-00001-of-0000N.gguf` onward.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct GgufModel<'a> {
    stem: &'a str,
    part_count: Option<u32>,
    extension: &'a str,
}

impl<'a> GgufModel<'a> {
    fn of(file: &'a str) -> Option<Self> {
        let (stem, extension) = file
            .rsplit_once('.')
            .filter(|_| has_extension(Path::new(file), "gguf"))?;
        let number = |text: &str| {
            text.parse::<u32>()
                .ok()
                .filter(|number| *number > 0 && format!("{number:05}") == text && text.len() == 5)
        };
        Some(match stem.rsplitn(4, '-').collect::<Vec<_>>()[..] {
            [count, "of", part, stem] if number(count).and(number(part)).is_some() => Self {
                stem,
                part_count: number(count),
                extension,
            },
            _ => Self {
                stem,
                part_count: None,
                extension,
            },
        })
    }

    /// The files, of which there is at least one.
    pub(super) fn parts(&self) -> Vec<String> {
        let Self {
            stem, extension, ..
        } = self;
        match self.part_count {
            Some(count) => (1..=count)
                .map(|part| format!("{stem}-{part:05}-of-{count:05}.{extension}"))
                .collect(),
            None => vec![format!("{stem}.{extension}")],
        }
    }

    /// Vision projectors, draft heads and importance matrices are GGUF files too.
    fn is_accessory(&self) -> bool {
        let name = self
            .stem
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .to_ascii_lowercase();
        // "model-Q4_K_M-imatrix" is a model that was made with one.
        name.contains("mmproj")
            || DRAFT_HEADS.iter().any(|mark| name.starts_with(mark))
            || (name.contains("imatrix") && self.quantization().is_none())
    }

    /// "model-eagle3-F16" is a draft head, but "Model-MTP-F16" is often a whole model with one.
    fn may_be_draft_head(&self) -> bool {
        let mut words = self.stem.split(['-', '_', '.', '/']);
        words.any(|word| {
            let is_word = |mark: &&str| mark.trim_end_matches('-').eq_ignore_ascii_case(word);
            DRAFT_HEADS.iter().any(is_word)
        })
    }

    /// Whether `name` stands whole in the file's name: `Q4_K` is not in `Q4_K_M`, nor `F16` in `BF16`.
    fn mentions(&self, name: &str) -> bool {
        let (stem, name) = (self.stem.to_ascii_lowercase(), name.to_ascii_lowercase());
        stem.match_indices(&name).any(|(start, _)| {
            !stem[..start].ends_with(|c: char| c.is_ascii_alphanumeric())
                && !stem[start + name.len()..]
                    .starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        })
    }

    fn is_called(&self, name: &str) -> bool {
        self.stem.eq_ignore_ascii_case(name) || self.parts()[0].eq_ignore_ascii_case(name)
    }

    /// The last word of the name that looks like `Q4_K_M`, `IQ2_XS` or `BF16`.
    fn quantization(&self) -> Option<&'a str> {
        self.stem.rsplit(['-', '.', '/']).find(|word| {
            let letters = word
                .split(|c: char| c.is_ascii_digit())
                .next()
                .unwrap_or_default();
            letters.len() < word.len()
                && ["q", "iq", "tq", "f", "fp", "bf", "mxfp"]
                    .contains(&&*letters.to_ascii_lowercase())
        })
    }
}

pub(super) fn gguf_models(files: &BTreeSet<String>) -> Vec<GgufModel<'_>> {
    let models: BTreeSet<_> = files
        .iter()
        .filter_map(|file| GgufModel::of(file))
        .filter(|model| !model.is_accessory())
        .collect();
    // Some repositories hold a model both whole and in parts. The whole one sorts first.
    let mut models = Vec::from_iter(models);
    models.dedup_by_key(|model| model.stem);
    models
}

pub(super) fn choose<'m, 'a>(
    repository: &str,
    models: &'m [GgufModel<'a>],
    variant: Option<&str>,
) -> Result<&'m GgufModel<'a>> {
    // Beside a plainly named model, what may be a draft head is chosen only by its whole name.
    let has_plain = models.iter().any(|model| !model.may_be_draft_head());
    let is_candidate = |model: &&GgufModel| !(has_plain && model.may_be_draft_head());
    let candidates: Vec<_> = models.iter().filter(is_candidate).collect();
    let matching = |name: &str| -> Vec<&GgufModel<'a>> {
        let mentioning = candidates.iter().filter(|model| model.mentions(name));
        match models.iter().find(|model| model.is_called(name)) {
            Some(model) => vec![model],
            None => mentioning.copied().collect(),
        }
    };
    let found = match variant {
        Some(name) => matching(name),
        None if candidates.len() == 1 => candidates.clone(),
        None => DEFAULTS
            .into_iter()
            .map(matching)
            .find(|found| !found.is_empty())
            .unwrap_or_default(),
    };
    let (problem, listed) = match (&found[..], variant) {
        ([model], _) => return Ok(model),
        ([], Some(name)) => (format!("has no `{name}` model"), models.iter().collect()),
        (_, Some(name)) => (format!("has several `{name}` models"), found),
        (_, None) => (
            "has several models and no clear default".into(),
            models.iter().collect(),
        ),
    };
    let shortest_name = |model: &GgufModel<'a>| {
        model
            .quantization()
            .filter(|name| matching(name) == [model])
            .unwrap_or(model.stem)
            .to_owned()
    };
    Err(Error::Choice {
        repository: repository.into(),
        problem,
        choices: listed.into_iter().map(shortest_name).collect(),
    })
}
