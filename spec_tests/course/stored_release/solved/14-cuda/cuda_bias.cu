// From a flat index to a channel
//
// y has n elements, in the shape (outer, channels, inner). Add bias[c] to every element of channel c.
//
// From here on you may use a macro for the loop that you have just written:
//
//     GRID_STRIDE_LOOP(i, n) { ... }    runs the body for each i that is this thread's share
//
// Check:  python -m exercises check cuda-bias
// Stuck:  python -m exercises hint cuda-bias

extern "C" __global__ void add_bias(int n, int channels, int inner, const Dtype* bias, Dtype* y) {
  GRID_STRIDE_LOOP(i, n) y[i] += bias[i / inner % channels];
}
