// What the patched KV cache calls to fill a mask.
#pragma once

class llama_kv_cache;
struct ggml_tensor;
struct llama_ubatch;

namespace lrs {

// Fills a plain causal mask, and returns false for any other.
bool fill_causal_mask(const llama_kv_cache & cache, const llama_ubatch & batch, bool causal, ggml_tensor * mask);

}
