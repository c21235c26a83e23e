//! Viterbi search for the symbols whose levels lie closest to a run of values.

use bytemuck::{cast, cast_ref};

use crate::format::code::Code;
use crate::simd::{Floats, Simd};

/// The most symbols that a trellis has.
const SYMBOLS: usize = 8;
/// Far enough from every value that a symbol which does not exist never wins.
const UNREACHABLE: f32 = 1e12;

/// The least error of any path, by its last two symbols: `[older][newer]`.
type Errors = [[f32; SYMBOLS]; SYMBOLS];

/// The search for one code, with its memory.
pub(crate) struct Search {
    code: &'static Code,
    /// The level of each branch, as `[before last][last][symbol]`.
    branches: [Errors; SYMBOLS],
    /// The errors before each value, and after the last.
    history: Vec<Errors>,
    values: Vec<f32>,
}

impl Search {
    /// The search for a trellis code, which is added to those `known` if it is new.
    pub(crate) fn of<'a>(code: &'static Code, known: &'a mut Vec<Self>) -> &'a mut Self {
        let index = known
            .iter()
            .position(|search| std::ptr::eq(search.code, code));
        let index = index.unwrap_or_else(|| {
            known.push(Self::new(code));
            known.len() - 1
        });
        &mut known[index]
    }

    fn new(code: &'static Code) -> Self {
        let trellis = code.trellis.as_ref().expect("the code has a trellis");
        let symbols = 1 << code.bits;
        let mut branches = [[[UNREACHABLE; SYMBOLS]; SYMBOLS]; SYMBOLS];
        for before_last in 0..symbols {
            for last in 0..symbols {
                for symbol in 0..symbols {
                    let level = code.levels()[trellis.level_number(symbol, last, before_last)];
                    branches[before_last][last][symbol] = level.into();
                }
            }
        }
        Self {
            code,
            branches,
            history: Vec::new(),
            values: Vec::new(),
        }
    }

    /// Finds the symbols for `values`, and hands each to `store` after its index.
    #[inline(always)]
    pub(crate) fn run<S: Simd>(
        &mut self,
        s: S,
        values: impl Iterator<Item = f32>,
        store: impl FnMut(usize, u8),
    ) {
        self.values.clear();
        self.values.extend(values);
        match self.code.bits {
            3 => self.run_with::<S, 8>(s, store),
            _ => self.run_with::<S, 4>(s, store),
        }
    }

    #[inline(always)]
    fn run_with<S: Simd, const N: usize>(&mut self, s: S, mut store: impl FnMut(usize, u8)) {
        let values = &self.values;
        let mut start = [[UNREACHABLE; SYMBOLS]; SYMBOLS];
        start[0][0] = 0.0;
        self.history
            .resize(self.history.len().max(values.len() + 1), start);
        for (step, value) in values.iter().enumerate() {
            self.history[step + 1] = self.advance::<S, N>(s, &self.history[step], *value);
        }

        let end = &self.history[values.len()];
        let state = least(N * N, |state| end[state / N][state % N]);
        let (mut last, mut symbol) = (state / N, state % N);
        for step in (0..values.len()).rev() {
            let level = |before_last: usize| self.branches[before_last][last][symbol];
            let error = |before_last: usize| {
                self.history[step][before_last][last] + (values[step] - level(before_last)).powi(2)
            };
            let before_last = least(N, error);
            store(step, symbol as u8);
            (symbol, last) = (last, before_last);
        }
    }

    /// A vector holds the branches from two values of `last` to all eight symbols.
    #[inline(always)]
    fn advance<S: Simd, const N: usize>(&self, s: S, errors: &Errors, value: f32) -> Errors {
        let mut next: [Floats; SYMBOLS / 2] = [[UNREACHABLE; 16]; SYMBOLS / 2];
        for pair in 0..N / 2 {
            let mut best = s.splat(f32::MAX);
            for before_last in 0..N {
                let levels =
                    &cast_ref::<_, [Floats; SYMBOLS / 2]>(&self.branches[before_last])[pair];
                let miss = s.sub(s.splat(value), s.load(levels));
                best = s.min(
                    s.mul_add(miss, miss, s.splat_pair(&errors[before_last], pair)),
                    best,
                );
            }
            next[pair] = s.floats(best);
        }
        cast(next)
    }
}

/// The index of the least error, found without branches: errors are not negative, so they order
/// as their bits do, and the lowest bits can carry the index.
#[inline(always)]
fn least(count: usize, error: impl Fn(usize) -> f32) -> usize {
    let mask = count as u32 - 1;
    let tagged = (0..count).map(|index| error(index).to_bits() & !mask | index as u32);
    (tagged.fold(u32::MAX, u32::min) & mask) as usize
}
