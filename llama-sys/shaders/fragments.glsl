// Builds cooperative matrices from registers, on a device where they are known to lie like this
// among 32 threads. Thread `4 * pair + quarter` of a subgroup holds, in this order:
//   Left, 16 x 16    k = 2 * quarter, + 1, + 8, + 9 of row `pair`, then of row `pair + 8`
//   Right, 16 x 8    k = 2 * quarter, + 1, + 8, + 9 of column `pair`
//   Floats, 16 x 8   columns 2 * quarter, + 1 of row `pair`, then of row `pair + 8`

Left left_of(f16vec4 upper, f16vec4 lower) {
    Left matrix;
    [[unroll]] for (int i = 0; i < 4; i++) {
        matrix[i] = upper[i];
        matrix[4 + i] = lower[i];
    }
    return matrix;
}

Right right_of(f16vec4 column) {
    Right matrix;
    [[unroll]] for (int i = 0; i < 4; i++) {
        matrix[i] = column[i];
    }
    return matrix;
}

f16vec4 four_halves(uvec2 words) { return f16vec4(unpackFloat2x16(words.x), unpackFloat2x16(words.y)); }
