#include "lrs-quant.h"

#include "boundary.h"
#include "llama-cpp.h"
#include "llama-ext.h"
#include "llama-hparams.h"

#include <memory>
#include <stdexcept>
#include <vector>

void lrs_quant_choose_types(lrs_quant_model model, uint32_t file_type, lrs_quant_matrix * matrices, size_t count) {
    lrs::guarded([&] {
        auto params  = llama_model_quantize_default_params();
        params.ftype = file_type < LLAMA_FTYPE_GUESSED ? llama_ftype(file_type) : LLAMA_FTYPE_GUESSED;
        // Upstream asserts on each of these.
        if (llama_ftype_get_default_type(params.ftype) == GGML_TYPE_COUNT || model.layers == 0 || model.layers > LLAMA_MAX_LAYERS) {
            throw std::invalid_argument("the file type or the number of layers is out of range");
        }

        const std::string      architecture = lrs::to_string(model.architecture);
        llama_quant_model_desc description  = {};
        description.architecture = architecture.c_str();
        description.n_layer      = model.layers;
        description.n_head       = model.heads;
        description.n_head_kv    = model.kv_heads;
        const llama_model_ptr stand_in(llama_quant_model_from_metadata(&description));
        const std::unique_ptr<quantize_state_impl, decltype(&llama_quant_free)> state(
            llama_quant_init(stand_in.get(), &params), llama_quant_free);

        std::vector<ggml_tensor>   tensors(count);
        std::vector<ggml_tensor *> pointers;
        for (size_t i = 0; i < count; i++) {
            ggml_tensor & tensor = tensors[i];
            tensor.type  = GGML_TYPE_F32;
            tensor.ne[0] = matrices[i].columns;
            tensor.ne[1] = matrices[i].rows;
            tensor.ne[2] = tensor.ne[3] = 1;
            pointers.push_back(ggml_set_name(&tensor, lrs::to_string(matrices[i].name).c_str()));
        }
        std::vector<ggml_type> types(count);
        llama_quant_compute_types(state.get(), params.ftype, pointers.data(), types.data(), count);
        for (size_t i = 0; i < count; i++) {
            matrices[i].type = types[i];
        }
    });
}
