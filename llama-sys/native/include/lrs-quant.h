// llama-quantize's choice of a type for each matrix, without a model file.
#pragma once

#include "lrs.h"

#ifdef __cplusplus
extern "C" {
#endif

struct lrs_quant_model {
    struct lrs_text architecture;
    uint32_t        layers;
    uint32_t        heads;
    uint32_t        kv_heads;
};

struct lrs_quant_matrix {
    struct lrs_text name;
    int64_t         rows;
    int64_t         columns;
    enum ggml_type  type;
};

// Sets the type of each matrix for a llama_ftype. They are all of the model's, in the order of its layers.
void lrs_quant_choose_types(struct lrs_quant_model model, uint32_t file_type, struct lrs_quant_matrix * matrices, size_t count);

#ifdef __cplusplus
}
#endif
