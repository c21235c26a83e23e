//! Finds stop strings in a text that grows.

#[derive(Debug, Default)]
pub(super) struct Stops(pub Vec<String>);

impl Stops {
    /// Where the first stop string starts, of those that end after the first `searched` bytes.
    pub fn find(&self, text: &str, searched: usize) -> Option<usize> {
        let find = |stop: &String| {
            let from = text.ceil_char_boundary((searched + 1).saturating_sub(stop.len()));
            Some(from + text[from..].find(stop.as_str())?)
        };
        self.0.iter().filter_map(find).min()
    }

    /// The length of `text` without an end that may yet become a stop string.
    pub fn settled_length(&self, text: &str) -> usize {
        let begun = |stop: &String| {
            let mut lengths = stop.char_indices().rev().map(|(length, _)| length);
            lengths.find(|&length| text.ends_with(&stop[..length]))
        };
        text.len() - self.0.iter().filter_map(begun).max().unwrap_or(0)
    }
}
