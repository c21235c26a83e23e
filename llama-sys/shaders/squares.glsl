// An unpacked tile is halves of rotated rows: a square for each slab and each 16 cells, keys first.
// A square is 16 columns of 16 halves, where a column is a cell for keys and a value for values. With
// FRAGMENTS it is instead what each thread holds of its two Right matrices, as in `fragments.glsl`.

layout(constant_id = LAST_CONSTANT) const int FRAGMENTS = 0;

// In groups of eight halves, from the line where the tile starts.
int square_at(int tile, int side, int slab, int sixteen) { return 4 * tile + 32 * (4 * (side * KEY_SLABS + slab) + sixteen); }

// The word of a square that has halves `2 * two` and the next of a column.
int word_in_square(int column, int two) {
    return FRAGMENTS != 0 ? 16 * (column & 7) + 4 * (two & 3) + 2 * (column >> 3) + (two >> 2) : 8 * column + two;
}
