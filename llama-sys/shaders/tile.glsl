// Reads tiles. Each `tile` is the line where one side of a tile starts.

// Each buffer has two views, since drivers compile a varying index into a vector badly.
layout(binding = 1) readonly buffer KeyWords { uint key_words[]; };
layout(binding = 1) readonly buffer KeyQuads { uvec4 key_quads[]; };
layout(binding = 2) readonly buffer ValueWords { uint value_words[]; };
layout(binding = 2) readonly buffer ValueQuads { uvec4 value_quads[]; };

// Levels of the 8-bit code are divided by this, and its scales multiplied, so that no level passes 4.
const float BYTE_UNIT = 32.0;

uvec4 four_words(int side, int line, int quad) {
    return side == KEYS ? key_quads[4 * line + quad] : value_quads[4 * line + quad];
}

uint one_word(int side, int line, int word) {
    return side == KEYS ? key_words[16 * line + word] : value_words[16 * line + word];
}

// The symbols of vector `8 * upper + vector`, a byte each: one word of it, or four.
#define SYMBOLS(Words, name, load)                                                                   \
    Words name(int side, Part part, int tile, int slab, int upper, int vector, int place) {          \
        int line = tile + slab_line(part, slab), width = low_width(part);                            \
        Words low = load(side, line + upper * width + vector * width / 8, place);                    \
        low = low >> (vector * width & 7) & plane_mask(width);                                       \
        if (part.bits == width) {                                                                    \
            return low;                                                                              \
        }                                                                                            \
        Words top = load(side, line + 2 * width + upper, place);                                     \
        top = vector > width ? top >> (vector - width) : top << (width - vector);                    \
        return low | top & plane_mask(1) << width;                                                   \
    }
SYMBOLS(uint, symbol_word, one_word)
SYMBOLS(uvec4, symbol_words, four_words)

// The symbols that lie `back` values earlier in their rows, of which a part starts after zeros.
uint earlier_symbols(int side, Part part, int tile, int slab, int vector, int word, uint symbols, int back) {
    int before = side == KEYS ? vector - 4 : word - back;
    int its_slab = before < 0 ? slab - 1 : slab, its_vector = side == KEYS ? before & 15 : vector;
    uint earlier = 0u;
    if (its_slab >= part.first_slab) {
        earlier = symbol_word(side, part, tile, its_slab, its_vector >> 3, its_vector & 7, side == KEYS ? word : before & 15);
    }
    return side == KEYS ? symbols << 8 * back | earlier >> 32 - 8 * back : earlier;
}

// The numbers of the levels that a word of symbols stands for.
uint level_numbers(int side, Part part, int tile, int slab, int vector, int word, uint symbols) {
    if (!part.trellis) {
        return symbols;
    }
    uint numbers = 2u * symbols;
    [[unroll]] for (int back = 1; back <= 2; back++) {
        uint earlier = earlier_symbols(side, part, tile, slab, vector, word, symbols, back);
        uint nibbles = tables[part.code + (back == 1 ? CODE_LAST : CODE_BEFORE_LAST)];
        [[unroll]] for (int bit = 0; bit < 32; bit += 8) {
            numbers ^= trellis_flip(nibbles, earlier >> bit & 7u) << bit;
        }
    }
    return numbers;
}

uint number_word(int side, Part part, int tile, int slab, int upper, int vector, int word) {
    uint symbols = symbol_word(side, part, tile, slab, upper, vector, word);
    return level_numbers(side, part, tile, slab, 8 * upper + vector, word, symbols);
}

vec4 byte_levels(uint symbols) {
    return vec4(ivec4(uvec4(symbols) << uvec4(24, 16, 8, 0)) >> 24) / BYTE_UNIT;
}

float scale_at(int side, int tile, int block, int cell) {
    uint pair = one_word(side, tile + OF_SIDE(SCALES_LINE) + 2 * block, cell >> 1);
    float scale = uintBitsToFloat((cell & 1) == 0 ? pair << 16 : pair & 0xffff0000u);
    return part_of(side, 0).bits == 8 ? scale * BYTE_UNIT : scale;
}
