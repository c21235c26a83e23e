// Refuses a graph on which ggml's kernels would abort or hang. Odd metadata builds such graphs.
#include "boundary.h"
#include "ggml-impl.h"
#include "llama-context.h"
#include "llama-model.h"
#include "lrs-kv.h"

#include <cstring>
#include <stdexcept>

static void check_rope(const ggml_tensor * node) {
    lrs_rope_params rope;
    memcpy(&rope, node->op_params, sizeof(rope));
    if (rope.dimensions <= 0 || rope.dimensions % 2 != 0 || rope.dimensions > node->ne[0]) {
        throw std::runtime_error("the model's rope.dimension_count must be even and from 2 to " + std::to_string(node->ne[0]) +
                ", not " + std::to_string(uint32_t(rope.dimensions)));
    }
    if ((rope.mode & GGML_ROPE_TYPE_MROPE) && rope.sections[0] <= 0 && rope.sections[1] <= 0 && rope.sections[2] <= 0) {
        throw std::runtime_error("the model's rope.dimension_sections are empty");
    }
}

void lrs::check_graph(llama_context & context, const ggml_cgraph & graph) {
    for (int i = 0; i < graph.n_nodes; i++) {
        if (graph.nodes[i]->op == GGML_OP_ROPE && !ggml_is_empty(graph.nodes[i])) {
            check_rope(graph.nodes[i]);
        }
    }
    const ggml_tensor * pooled = context.get_gf_res_reserve()->get_embd_pooled();
    const int64_t stated = context.get_model().hparams.n_embd_out();
    if (pooled && context.pooling_type() != LLAMA_POOLING_TYPE_RANK && pooled->ne[0] != stated) {
        throw std::runtime_error("the model's embeddings have " + std::to_string(pooled->ne[0]) +
                " values, but its embedding_length_out is " + std::to_string(stated));
    }
}
