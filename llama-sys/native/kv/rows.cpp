// Forwards the patched cache's calls to the hooks, and turns their failures into exceptions.
#include "../shim/boundary.h"
#include "access.h"
#include "llama-context.h"
#include "llama-graph.h"
#include "lrs-rope-hooks.h"

#include <cstdio>
#include <numeric>
#include <stdexcept>
#include <utility>

using lrs::access;

namespace {

// Set while this thread creates a context.
thread_local const lrs_kv_hooks * offered_hooks;
thread_local void               * offered_owner;

// A fixed buffer, because the failure may be a lack of memory.
thread_local char failure[1024];
thread_local bool has_failed;

void throw_failure() {
    if (std::exchange(has_failed, false)) {
        throw std::runtime_error(failure);
    }
}

// What our nodes need filled in before each pass. It follows upstream's inputs, whose mask it edits.
struct graph_inputs : llm_graph_input_i {
    const lrs_kv_hooks & hooks;
    void * const rows;
    void * inputs = nullptr;

    graph_inputs(const lrs_kv_hooks & hooks, void * rows) : hooks(hooks), rows(rows) {}
    ~graph_inputs() override { hooks.free_inputs(inputs); }

    void set_input(const llama_ubatch *) override {
        hooks.set_inputs(rows, inputs);
        throw_failure();
    }

    bool can_reuse(const llm_graph_params &) override {
        const bool reusable = hooks.can_reuse(rows, inputs);
        throw_failure();
        return reusable;
    }
};

struct hooked_rows : lrs::cache_rows {
    const lrs_kv_hooks & hooks;
    void * const owner;
    void * const rows;

    hooked_rows(const lrs_kv_hooks & hooks, void * owner, void * rows) : hooks(hooks), owner(owner), rows(rows) {}

    void place(const llama_kv_cache_context & batch) override {
        const auto & slots = access::slots(batch);
        std::vector<uint32_t> cells;
        for (const auto & stream : slots.idxs) {
            cells.insert(cells.end(), stream.begin(), stream.end());
        }
        hooks.place(rows, slots.s0, slots.n_stream(), cells.data(), cells.size());
        throw_failure();
    }

    void ** inputs_of(llm_graph_result & graph) {
        for (const auto & input : graph.inputs) {
            if (auto * ours = dynamic_cast<graph_inputs *>(input.get()); ours && ours->rows == rows) {
                return &ours->inputs;
            }
        }
        return &static_cast<graph_inputs *>(graph.add_input(std::make_unique<graph_inputs>(hooks, rows)))->inputs;
    }

    ggml_tensor * attend(const llm_graph_context & graph, const llama_kv_cache_context & batch, const lrs::attention_inputs & in) override {
        if (in.bias || in.v_mla) {
            refuse("its attention has a bias or projection of its own");
        }
        const lrs_kv_attention attention = {
            { graph.ctx0, graph.gf }, in.layer, in.q, in.k, in.v, in.k_cells, in.v_cells, in.mask, in.sinks,
            access::slots(batch).s0, in.scale,
            graph.hparams.attn_soft_cap ? graph.hparams.f_attn_logit_softcapping : 0.0f, graph.hparams.f_max_alibi_bias,
            graph.sched,
        };
        ggml_tensor * output = hooks.attend(rows, &attention, inputs_of(*graph.res));
        throw_failure();
        graph.res->add_fused_node({ LLM_FUSED_OP_FLASH_ATTN, output->view_src, in.layer });
        return output;
    }

    void update(llama_context & context, bool shift, const streams & from, const streams & to) override {
        context.synchronize();
        for (size_t i = 0; i < from.size(); i++) {
            hooks.copy_stream(rows, from[i], to[i]);
            throw_failure();
        }
        if (shift) {
            hooks.shift(rows, &context);
            throw_failure();
        }
    }

    void save(llama_io_write_i & io, uint32_t stream, const ranges & runs) const override {
        std::vector<uint32_t> cells;
        for (const auto & [first, end] : runs) {
            cells.resize(cells.size() + end - first);
            std::iota(cells.end() - (end - first), cells.end(), first);
        }
        hooks.save(rows, reinterpret_cast<lrs_state_out *>(&io), stream, cells.data(), cells.size());
        throw_failure();
    }

    void restore(llama_io_read_i & io, uint32_t stream, const std::vector<uint32_t> & cells) override {
        hooks.restore(rows, reinterpret_cast<lrs_state_in *>(&io), stream, cells.data(), cells.size());
        throw_failure();
    }

    std::map<ggml_backend_buffer_type_t, size_t> bytes() const override {
        std::map<ggml_backend_buffer_type_t, size_t> bytes;
        ggml_backend_buffer_type_t type;
        for (size_t index = 0, size; (size = hooks.buffer(rows, index, &type)); index++) {
            bytes[type] += size;
        }
        throw_failure();
        return bytes;
    }

    [[noreturn]] void refuse(const char * reason) {
        hooks.refuse(owner, reason);
        throw_failure();
        throw std::runtime_error(reason);
    }

    [[noreturn]] void refuse_direct_access() override { refuse("its graph reads the cache directly"); }
};

const char * fallback_reason_of(const llama_kv_cache & cache) {
    if (access::hparams(cache).is_mla()) {
        return "its attention is latent (MLA)";
    }
    if (access::shares_cells(cache)) {
        return "it shares another context's cache";
    }
    return access::flash_attention(cache) ? nullptr : "it cannot use flash attention";
}

}

std::unique_ptr<lrs::cache_rows> lrs::adopt(llama_kv_cache & cache, bool offload,
        const std::function<bool(int32_t)> & has_layer, const std::function<int32_t(int32_t)> & reused_layer) {
    if (!offered_hooks) {
        return nullptr;
    }
    const llama_hparams & hparams = access::hparams(cache);
    std::vector<lrs_kv_layer> layers;
    for (int32_t il = 0; il < int32_t(hparams.n_layer_all); il++) {
        const int32_t reused = reused_layer ? reused_layer(il) : -1;
        if ((!has_layer || has_layer(il)) && (reused >= 0 || hparams.has_kv(il)) && hparams.n_head_kv(il) > 0) {
            layers.push_back({
                il, reused >= 0 ? reused : il, hparams.n_head(il), hparams.n_head_kv(il), hparams.n_embd_head_k(il), hparams.n_embd_head_v(il),
                offload ? access::model(cache).dev_layer(il) : ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU),
            });
        }
    }
    const lrs_kv_description description = {
        reinterpret_cast<const lrs_cells *>(&cache), layers.data(), layers.size(), cache.get_n_stream(), cache.get_size(),
        access::no_alloc(cache), fallback_reason_of(cache),
    };
    void * rows = offered_hooks->adopt(offered_owner, &description);
    throw_failure();
    return rows ? std::make_unique<hooked_rows>(*offered_hooks, offered_owner, rows) : nullptr;
}

void lrs_kv_fail(lrs_text reason) {
    snprintf(failure, sizeof(failure), "%.*s", int(reason.size), reason.data);
    has_failed = true;
}

void lrs::see_keys(int32_t layer, const ggml_tensor * keys) {
    if (offered_hooks) {
        offered_hooks->see_keys(offered_owner, layer, keys);
        throw_failure();
    }
}

llama_context * lrs_context_new_with_kv(llama_model * model, llama_context_params params, const lrs_kv_hooks * hooks, void * owner) {
    offered_hooks = hooks;
    offered_owner = owner;
    llama_context * context = lrs_context_new(model, params);
    offered_hooks = nullptr;
    return context;
}

llama_pos lrs_cell_position(const lrs_cells * cache, size_t stream, uint32_t cell) {
    const llama_kv_cells & cells = access::cells(access::cache(cache), stream);
    return cells.is_empty(cell) ? -1 : cells.pos_get(cell);
}

llama_pos lrs_cell_shift(const lrs_cells * cache, size_t stream, uint32_t cell) {
    const llama_kv_cells & cells = access::cells(access::cache(cache), stream);
    return cells.is_empty(cell) ? 0 : cells.get_shift(cell);
}
