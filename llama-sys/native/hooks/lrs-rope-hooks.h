// What the patched KV cache calls, so that we learn each layer's RoPE from the model's graph.
#pragma once

#include <cstdint>

struct ggml_tensor;

namespace lrs {

void see_keys(int32_t layer, const ggml_tensor * keys);

}
