// What every kernel knows of the formats: the specialization constants and the tables of
// llama-kernels' `shader.rs`. The bytes of a tile are described in its `layout.rs`.
//
// A `side` or `part` argument is constant wherever speed matters, so the driver folds these away.

#extension GL_EXT_control_flow_attributes : require

#include "constants.glsl"

layout(local_size_x_id = 0) in;
const int THREADS = int(gl_WorkGroupSize.x);
#define thread int(gl_LocalInvocationID.x)

layout(binding = 0) readonly buffer Tables { uint tables[]; };

#define FOR_EACH(name, count) [[unroll]] for (int name = 0; name < (count); name++)

// One of the bit fields that constants.glsl places.
#define FIELD(word, name) (int(word) >> name##_SHIFT & name##_MASK)

// Forms that are allowed in the length of an array.
#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define CEILING(a, b) (((a) + (b) - 1) / (b))

const float LARGEST_HALF = 65504.0;

const int KEY_WIDTH = KEY_SLABS * SLAB;
const int VALUE_WIDTH = VALUE_SLABS * SLAB;
const int WIDEST = LARGER(KEY_WIDTH, VALUE_WIDTH);

#define OF_SIDE(name) (side == KEYS ? KEY_##name : VALUE_##name)

// Values in a row, and in a rotated row.
int size_of(int side) { return OF_SIDE(SIZE); }
int width_of(int side) { return OF_SIDE(WIDTH); }
bool is_coded(int side) { return OF_SIDE(PART_0) != 0; }

// The slabs that share a code. A part that does not exist has none.
struct Part {
    int first_slab;
    int end_slab;
    int bits;
    bool trellis;
    int first_line;
    // Where its code is in the tables.
    int code;
};

Part part_of(int side, int part) {
    int word = part == 0 ? OF_SIDE(PART_0) : part == 1 ? OF_SIDE(PART_1) : part == 2 ? OF_SIDE(PART_2) : OF_SIDE(PART_3);
    return Part(FIELD(word, PART_FIRST_SLAB), FIELD(word, PART_END_SLAB), FIELD(word, PART_BITS), FIELD(word, PART_TRELLIS) != 0,
                FIELD(word, PART_FIRST_LINE), OF_SIDE(TABLE) + part * CODE_WORDS);
}

// Drivers do not unroll a loop over a large body, and a part's fields must be constants in it.
#define EACH_PART(statement) { { const int number = 0; statement; } { const int number = 1; statement; } \
                               { const int number = 2; statement; } { const int number = 3; statement; } }

bool holds(Part part, int slab) { return slab >= part.first_slab && slab < part.end_slab; }

// The same for a slab that is known to exist, which makes it a constant for a row of one part.
bool is_part_of(int side, Part part, int slab) {
    return part.bits > 0 && (part.end_slab - part.first_slab == OF_SIDE(SLABS) || holds(part, slab));
}

int part_number(int side, int slab) {
    int found = 0;
    EACH_PART(found = is_part_of(side, part_of(side, number), slab) ? number : found)
    return found;
}

// The block whose scale a slab has.
int block_of(int side, int slab) {
    return OF_SIDE(BLOCKS) == 1 ? 0 : bitCount(uint(OF_SIDE(BLOCK_STARTS)) << (31 - min(slab, 31))) - 1;
}

// A symbol's low bits are one plane. Any bit that is left over is another.
int low_width(Part part) { return part.bits == 3 || part.bits == 5 ? part.bits - 1 : part.bits; }
int slab_line(Part part, int slab) { return part.first_line + (slab - part.first_slab) * 2 * part.bits; }
uint plane_mask(int width) { return ((1u << width) - 1u) * 0x01010101u; }

// A trellis gives each symbol of up to three bits a nibble, in the words `last` and `before_last`.
uint trellis_flip(uint nibbles, uint symbol) { return nibbles >> (4u * symbol) & 15u; }

// Grids are at most 65535 along each axis, so a long one takes two.
int long_index() { return int(gl_WorkGroupID.z * gl_NumWorkGroups.y + gl_WorkGroupID.y); }

// A kernel cannot fail, so NaN and infinity must reach the logits, where they are reported. `min`, `max`
// and comparisons can drop a NaN, and drivers may assume that there is none, so these work on bits.
const uint EXPONENT = 0x7f800000u, QUIET_NAN = 0x7fc00000u;

bool is_finite(float x) { return (floatBitsToUint(x) & EXPONENT) != EXPONENT; }

// `result`, or NaN unless `source` is finite.
float or_nan(float result, float source) { return uintBitsToFloat(floatBitsToUint(result) | (is_finite(source) ? 0u : QUIET_NAN)); }

float within_half(float x) { return or_nan(clamp(x, -LARGEST_HALF, LARGEST_HALF), x); }
