//! Sorts tokens into chunks that meet the same matrix.

use std::ops::Range;

use super::job::CHUNK;

/// Tokens that are multiplied together.
#[derive(Clone)]
pub(super) struct Chunk {
    /// Their places in the order.
    pub places: Range<usize>,
    /// Their matrix in each product, if they have one.
    pub expert: Option<usize>,
}

pub(super) enum Order {
    /// This many tokens, which all meet the first matrix and keep their places.
    Dense(usize),
    Routed {
        tokens: Vec<usize>,
        chunks: Vec<Chunk>,
    },
}

impl Order {
    pub fn routed(tokens: usize, expert_of: impl Fn(usize) -> Option<usize>) -> Self {
        let mut routes: Vec<_> = (0..tokens).map(|token| (expert_of(token), token)).collect();
        routes.sort_unstable();
        let (mut chunks, mut first) = (Vec::new(), 0);
        for same in routes
            .chunk_by(|a, b| a.0 == b.0)
            .flat_map(|same| same.chunks(CHUNK))
        {
            chunks.push(Chunk {
                places: first..first + same.len(),
                expert: same[0].0,
            });
            first += same.len();
        }
        let tokens = routes.iter().map(|&(_, token)| token).collect();
        Self::Routed { tokens, chunks }
    }

    pub fn chunks(&self) -> usize {
        match self {
            Self::Dense(tokens) => tokens.div_ceil(CHUNK),
            Self::Routed { chunks, .. } => chunks.len(),
        }
    }

    pub fn chunk(&self, index: usize) -> Chunk {
        match self {
            Self::Dense(tokens) => Chunk {
                places: index * CHUNK..(*tokens).min((index + 1) * CHUNK),
                expert: Some(0),
            },
            Self::Routed { chunks, .. } => chunks[index].clone(),
        }
    }

    pub fn chunk_at(&self, place: usize) -> Chunk {
        self.chunk(match self {
            Self::Dense(_) => place / CHUNK,
            Self::Routed { chunks, .. } => {
                chunks.partition_point(|chunk| chunk.places.end <= place)
            }
        })
    }

    #[inline(always)]
    pub fn token_at(&self, place: usize) -> usize {
        match self {
            Self::Dense(_) => place,
            Self::Routed { tokens, .. } => tokens[place],
        }
    }
}
