// Your first kernel
//
// y[i] = alpha * x[i] + y[i], for each i below n. Each i must be handled by exactly one thread, for
// any number of blocks and threads. Write the grid-stride loop out in full, from threadIdx.x,
// blockIdx.x, blockDim.x and gridDim.x.
//
// Check:  python -m exercises check cuda-axpy
// Stuck:  python -m exercises hint cuda-axpy

extern "C" __global__ void axpy(int n, Dtype alpha, const Dtype* x, Dtype* y) {
  map(n, y, [=](Dtype x, Dtype y) { return alpha * x + y; }, x, y);
}
