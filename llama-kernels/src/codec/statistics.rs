//! What calibration measures of each channel.

/// Running sums over the rows of one head.
#[derive(Clone, Debug)]
pub struct Moments {
    rows: usize,
    sums: Vec<[f64; 2]>,
}

impl Moments {
    /// No rows yet.
    pub fn new(head_size: usize) -> Self {
        Self {
            rows: 0,
            sums: vec![[0.0; 2]; head_size],
        }
    }

    /// Counts one more row.
    pub fn add(&mut self, row: &[f32]) {
        self.rows += 1;
        for ([sum, squares], &x) in self.sums.iter_mut().zip(row) {
            *sum += f64::from(x);
            *squares += f64::from(x).powi(2);
        }
    }

    /// The statistics of these rows. Keys are weighted by the `queries` that read them.
    pub fn statistics(&self, queries: Option<&Self>) -> Vec<ChannelStatistics> {
        let averages =
            |of: &Self, channel: usize| of.sums[channel].map(|sum| sum / of.rows.max(1) as f64);
        let channel = |channel| {
            let [mean, square] = averages(self, channel);
            ChannelStatistics {
                mean: mean as f32,
                deviation: (square - mean * mean).max(0.0).sqrt() as f32,
                weight: queries.map_or(1.0, |queries| averages(queries, channel)[1].sqrt() as f32),
            }
        };
        (0..self.sums.len()).map(channel).collect()
    }
}

/// What calibration knows of one channel.
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct ChannelStatistics {
    /// The mean.
    pub mean: f32,
    /// The standard deviation.
    pub deviation: f32,
    /// How much an error in this channel counts.
    pub weight: f32,
}

impl ChannelStatistics {
    /// Leaves a channel as it is.
    pub const NEUTRAL: Self = Self {
        mean: 0.0,
        deviation: 1.0,
        weight: 1.0,
    };
}
