// Scores are in base 2. The includer's arguments have a `softcap`.

const float LOG2_E = 1.44269504;
// Finite, so that differences give no NaN.
const float NO_SCORE = -1e30;

// `cap * tanh(score / cap)`.
float capped(float score) {
    float cap = arguments.softcap * LOG2_E;
    return or_nan(cap - 2.0 * cap / (exp2(min(score * (2.0 * LOG2_E / cap), 60.0)) + 1.0), score);
}
