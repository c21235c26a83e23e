// Plans a context's graphs without running them, and counts its memory.
#include "../shim/boundary.h"
#include "ggml-cpu.h"
#include "ggml-impl.h"
#include "llama-context.h"
#include "llama-memory.h"
#include "llama-model.h"
#include "lrs-probe-hooks.h"
#include "lrs-probe.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

using lrs::guarded;

namespace {

thread_local bool is_measuring;

bool is_cpu(ggml_backend_dev_t device) {
    return ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_CPU;
}

size_t bytes_on(ggml_backend_dev_t device, const std::map<ggml_backend_buffer_type_t, size_t> & buffers) {
    size_t total = 0;
    for (const auto & [type, bytes] : buffers) {
        ggml_backend_dev_t owner = ggml_backend_buft_get_device(type);
        const bool on_host = !owner || is_cpu(owner) || type == ggml_backend_dev_host_buffer_type(owner);
        total += (on_host ? is_cpu(device) : owner == device) ? bytes : 0;
    }
    return total;
}

// What the CPU backend allocates for itself, outside the scheduler's buffers.
size_t cpu_work_bytes(llama_context & context, ggml_cgraph * graph, ggml_backend_t cpu) {
    size_t most = 0;
    for (int i = 0; i < graph->n_nodes; i++) {
        if (ggml_backend_sched_get_tensor_backend(context.get_sched(), graph->nodes[i]) == cpu) {
            const ggml_cgraph node = ggml_graph_view(graph, i, i + 1);
            most = std::max(most, ggml_graph_plan(&node, context.n_threads_batch(), nullptr).work_size);
        }
    }
    return most;
}

}

bool lrs::measuring() {
    return is_measuring;
}

void lrs_set_measuring(bool on) {
    is_measuring = on;
}

ggml_backend_dev_t lrs_layer_device(const llama_model * model, int32_t layer) {
    return uint32_t(layer) < model->hparams.n_layer_all ? model->dev_layer(layer) : model->dev_output();
}

bool lrs_layer_attends(const llama_model * model, int32_t layer) {
    return !llama_model_is_recurrent(model) && model->hparams.n_head_kv(layer) > 0 && !model->hparams.is_recr(layer);
}

lrs_device_bytes lrs_bytes_on(const llama_context * context, ggml_backend_dev_t device) {
    // The weights are real, even under a context that is only measured.
    const bool was_measuring = std::exchange(is_measuring, false);
    const lrs_device_bytes bytes = guarded([&] {
        const llama_memory_t memory = context->get_memory();
        return lrs_device_bytes{
            bytes_on(device, context->get_model().memory_breakdown()),
            memory ? bytes_on(device, memory->memory_breakdown()) : 0,
        };
    });
    is_measuring = was_measuring;
    return bytes;
}

ggml_backend_sched_t lrs_scheduler(llama_context * context) {
    return context->get_sched();
}

ggml_cgraph * lrs_pass_plan(llama_context * context, uint32_t tokens, uint32_t sequences, size_t * scratch) {
    return lrs::guarded_from_asserts([&] {
        context->synchronize();
        context->sched_reserve();
        const llama_memory_context_ptr full = context->get_memory() ? context->get_memory()->init_full() : nullptr;
        const uint32_t outputs = std::min(tokens, context->get_cparams().n_outputs_max);
        // Reserving forgets where the nodes went, so a live context splits the graph a second time.
        if (!is_measuring && !context->graph_reserve(tokens, sequences, outputs, full.get())) {
            throw std::runtime_error("out of memory for a graph");
        }
        ggml_cgraph * graph = context->graph_reserve(tokens, sequences, outputs, full.get(), true, is_measuring ? scratch : nullptr);
        lrs::check_graph(*context, *graph);

        ggml_backend_sched_t scheduler = context->get_sched();
        const int backends = ggml_backend_sched_get_n_backends(scheduler);
        // Backends with one buffer type, such as BLAS and the CPU, share a buffer. It counts for the last.
        std::map<ggml_backend_buffer_type_t, size_t *> latest;
        for (int i = 0; i < backends; i++) {
            ggml_backend_t backend = ggml_backend_sched_get_backend(scheduler, i);
            if (size_t * earlier = std::exchange(latest[ggml_backend_sched_get_buffer_type(scheduler, backend)], &scratch[i])) {
                scratch[i] = std::exchange(*earlier, 0);
            } else if (!is_measuring) {
                scratch[i] = ggml_backend_sched_get_buffer_size(scheduler, backend);
            }
        }
        scratch[backends] = cpu_work_bytes(*context, graph, ggml_backend_sched_get_backend(scheduler, backends - 1));
        return graph;
    });
}

ggml_tensor * lrs_pass_attention(llama_context * context, int32_t layer) {
    for (const llm_graph_fused_node & node : context->get_gf_res_reserve()->get_fused_nodes()) {
        if (node.op == LLM_FUSED_OP_FLASH_ATTN && node.il == layer) {
            return node.tensor;
        }
    }
    return nullptr;
}
