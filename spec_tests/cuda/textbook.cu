// Kernels whose traffic the textbooks work out by hand.

extern "C" __global__ void copy(int stride, int offset, const Dtype* x, Dtype* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = x[offset + i * stride];
}

// These take an x of rows x columns, in blocks of 32 x 32 threads.
extern "C" __global__ void transpose(int rows, int columns, const Dtype* x, Dtype* y) {
  int row = blockIdx.y * 32 + threadIdx.y, column = blockIdx.x * 32 + threadIdx.x;
  y[column * rows + row] = x[row * columns + column];
}

template <int WIDTH>
__device__ void through_a_tile(int rows, int columns, const Dtype* x, Dtype* y) {
  __shared__ Dtype tile[32][WIDTH];
  int top = blockIdx.y * 32, left = blockIdx.x * 32;
  tile[threadIdx.y][threadIdx.x] = x[(top + threadIdx.y) * columns + left + threadIdx.x];
  __syncthreads();
  y[(left + threadIdx.y) * rows + top + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

extern "C" __global__ void tiled_transpose(int rows, int columns, const Dtype* x, Dtype* y) {
  through_a_tile<32>(rows, columns, x, y);
}

extern "C" __global__ void padded_transpose(int rows, int columns, const Dtype* x, Dtype* y) {
  through_a_tile<33>(rows, columns, x, y);
}

extern "C" __global__ void read_shared(int stride, const Dtype* x, Dtype* y) {
  __shared__ Dtype values[1024];
  for (int i = threadIdx.x; i < 1024; i += 32) values[i] = x[i];
  __syncthreads();
  y[threadIdx.x] = values[threadIdx.x * stride];
}

// In blocks of 16 x 16 threads.
extern "C" __global__ void naive_gemm(int N, int K, const Dtype* A, const Dtype* B, Dtype* C) {
  int row = blockIdx.y * 16 + threadIdx.y, column = blockIdx.x * 16 + threadIdx.x;
  Dtype sum = 0;
  for (int k = 0; k < K; k++) sum += A[row * K + k] * B[k * N + column];
  C[row * N + column] = sum;
}

extern "C" __global__ void add_up(int n, const Dtype* x, Dtype* y) {
  Dtype sum = 0;
  for (int i = 0; i < n; i++) sum += x[i % 8];
  y[threadIdx.x] = sum;
}
