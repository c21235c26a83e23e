// What our own graphs and tensors need from llama.cpp and its devices.
#include "../shim/boundary.h"
#include "access.h"
#include "ggml-cpp.h"
#include "llama-context.h"

#include <stdexcept>

using lrs::succeeds;

// These are the arguments of llama_kv_cache::build_rope_shift.
bool lrs_declared_rope(const llama_context * context, int32_t layer, lrs_rope_params * params, ggml_tensor ** factors) {
    const llama_model   & model   = context->get_model();
    const llama_hparams & hparams = model.hparams;
    const llama_cparams & cparams = context->get_cparams();

    const int32_t dimensions = hparams.n_rot(layer);
    *factors = model.get_rope_factors(cparams, layer);
    *params  = {
        0, dimensions, hparams.rope_type, 0, int32_t(cparams.n_ctx_orig_yarn),
        model.get_rope_freq_base(cparams, layer), model.get_rope_freq_scale(cparams, layer),
        cparams.yarn_ext_factor, cparams.yarn_attn_factor, cparams.yarn_beta_fast, cparams.yarn_beta_slow,
        {}, hparams.n_lora_kv > 0 ? int32_t(hparams.n_embd_head_k(layer)) - dimensions : 0,
    };
    return hparams.rope_type != LLAMA_ROPE_TYPE_NONE && hparams.has_rope(layer) && dimensions > 0;
}

bool lrs_graph_begin(llama_context * context, lrs_graph * graph) {
    return succeeds([&] {
        ggml_backend_sched_reset(context->get_sched());
        llm_graph_result * result = context->get_gf_res_reserve();
        result->reset();
        *graph = { result->get_ctx(), result->get_gf() };
    });
}

bool lrs_graph_allocate(llama_context * context, const lrs_graph * graph) {
    return succeeds([&] {
        if (!ggml_backend_sched_alloc_graph(context->get_sched(), graph->nodes)) {
            throw std::runtime_error("out of memory for a graph");
        }
    });
}

bool lrs_graph_compute(llama_context * context, const lrs_graph * graph) {
    return succeeds([&] {
        const ggml_status status = context->graph_compute(graph->nodes, true);
        ggml_backend_sched_synchronize(context->get_sched());
        if (status != GGML_STATUS_SUCCESS) {
            throw std::runtime_error(ggml_status_to_string(status));
        }
    });
}

ggml_backend_buffer_t lrs_tensors_allocate(ggml_context * tensors, ggml_backend_buffer_type_t type, bool no_alloc) {
    return lrs::guarded([&] {
        ggml_backend_buffer_ptr buffer = llama_memory_bufs::alloc_buf(tensors, type, no_alloc, "the KV cache");
        ggml_backend_buffer_clear(buffer.get(), 0);
        return buffer.release();
    });
}

bool lrs_tensor_read(const ggml_tensor * tensor, size_t offset, void * data, size_t size) {
    return succeeds([&] { ggml_backend_tensor_get(tensor, data, offset, size); });
}

bool lrs_tensor_write(ggml_tensor * tensor, size_t offset, const void * data, size_t size) {
    return succeeds([&] { ggml_backend_tensor_set(tensor, data, offset, size); });
}

bool lrs_tensor_copy_within(ggml_tensor * tensor, size_t from, size_t to, size_t size) {
    return succeeds([&] {
        const ggml_context_ptr views(ggml_init({ 2 * ggml_tensor_overhead(), nullptr, true }));
        const auto view = [&](size_t offset) {
            ggml_tensor * view = ggml_view_1d(views.get(), tensor, size / ggml_element_size(tensor), offset);
            ggml_backend_view_init(view);
            return view;
        };
        ggml_backend_tensor_copy(view(from), view(to));
    });
}

bool lrs_synchronize(llama_context * context) {
    return succeeds([&] { context->synchronize(); });
}

size_t lrs_memory_bytes(const llama_context * context) {
    return lrs::guarded([&] {
        size_t total = 0;
        for (const auto & [type, bytes] : context->memory_breakdown()) {
            total += bytes.context;
        }
        return total;
    });
}
