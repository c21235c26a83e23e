//! The attention operation alone, for benchmarks.

use llama_kernels::MAX_HEAD_SIZE;
use llama_runtime::trial::AttentionTrial;
pub use llama_runtime::trial::TrialShape as AttentionShape;

use crate::error::{require, require_in};
use crate::{ContextOptions, Error, Result, kv, native};

const MAX_MASK_ENTRIES: usize = 1 << 31;

/// One attention node, over random rows of which none is masked.
pub struct Attention(AttentionTrial);

impl Attention {
    /// Fills the caches, on the CPU unless a `device` is named. Of `options`, the KV cache and the threads count.
    pub fn new(
        shape: AttentionShape,
        options: &ContextOptions,
        device: Option<&str>,
    ) -> Result<Self> {
        let AttentionShape {
            heads,
            kv_heads,
            head_size,
            cells,
            queries,
            caches,
        } = shape;
        let cache = &options.kv_cache;
        cache.check()?;
        require!(
            cache.budget.is_none(),
            "a budget needs a model: name the KV type"
        );
        options.check_threads()?;
        require_in("the number of heads", heads, 1..=1024)?;
        require_in("the head size", head_size, 1..=MAX_HEAD_SIZE)?;
        require_in("the number of cells", cells, 1..=1 << 24)?;
        require_in(
            "the number of queries",
            queries,
            1..=MAX_MASK_ENTRIES / cells.max(1 << 16),
        )?;
        require_in("the number of caches", caches, 1..=256)?;
        require!(
            heads.is_multiple_of(kv_heads),
            "{kv_heads} KV heads do not divide {heads} heads"
        );
        require!(
            cells.is_multiple_of(256),
            "the number of cells must be a multiple of 256, not {cells}"
        );
        let stock = kv::stock_types(cache.types).filter(|_| cache.stock);
        require!(
            stock.is_none() || !cache.is_compressed() || head_size.is_multiple_of(32),
            "llama.cpp's {cache} needs a head size that is a multiple of 32"
        );
        native::init()?;
        let name = device.unwrap_or("CPU");
        let c_name = std::ffi::CString::new(name).unwrap_or_default();
        // SAFETY: the name is a C string.
        let device = unsafe { llama_sys::ggml_backend_dev_by_name(c_name.as_ptr()) };
        require!(!device.is_null(), "there is no device named {name:?}");
        // SAFETY: each condition was just checked.
        let trial = unsafe {
            AttentionTrial::new(
                llama_runtime::ggml::Device::new(device),
                shape,
                cache.types,
                cache.window(),
                stock,
                options.threads,
            )
        };
        trial.map(Self).map_err(failed)
    }

    /// Attends to cache number `index`, counting round.
    pub fn run(&mut self, index: usize) -> Result<()> {
        self.0.run(index).map_err(failed)
    }

    /// What the first cache last gave, by query, head and value.
    pub fn output(&self) -> Result<Vec<f32>> {
        self.0.output().map_err(failed)
    }
}

/// The instruction set that our CPU kernels use: the best, or the one that `LLAMA_RS_ISA` names.
pub fn instruction_set() -> Result<String> {
    llama_runtime::backend::cpu::isa()
        .map(|isa| isa.to_string())
        .map_err(failed)
}

fn failed(error: llama_runtime::Error) -> Error {
    Error::runtime("run attention", error)
}
