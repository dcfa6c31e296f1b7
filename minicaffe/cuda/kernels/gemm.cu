// C = alpha·op(A)·op(B) + beta·C, row-major. One thread works out one element of C.
//
// Left to itself, each thread would read a row of A and a column of B from slow global memory,
// and its neighbours would read the same again. So a block first copies a tile of each into fast
// shared memory, one value a thread, and then every value is used TILE times.
constexpr int TILE = 16;

// Element (row, column) of op(X), which is rows x columns. Beyond its edge there are zeros.
__device__ __forceinline__ Dtype element(const Dtype* X, int transposed, int rows, int columns,
                                         int row, int column) {
  if (row >= rows || column >= columns) return 0;
  return transposed ? X[column * rows + row] : X[row * columns + column];
}

// The grid has one block for each tile of C, row by row, and a block is TILE x TILE threads.
extern "C" __global__ void gemm(int trans_a, int trans_b, int M, int N, int K, Dtype alpha,
                                const Dtype* A, const Dtype* B, Dtype beta, Dtype* C) {
  __shared__ Dtype tile_a[TILE][TILE];
  __shared__ Dtype tile_b[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y;
  int tiles_across = (N + TILE - 1) / TILE;
  int row = blockIdx.x / tiles_across * TILE + y;
  int column = blockIdx.x % tiles_across * TILE + x;

  Dtype sum = 0;
  for (int start = 0; start < K; start += TILE) {
    tile_a[y][x] = element(A, trans_a, M, K, row, start + x);
    tile_b[y][x] = element(B, trans_b, K, N, start + y, column);
    __syncthreads();  // wait until the tiles are full
    for (int k = 0; k < TILE; k++) sum += tile_a[y][k] * tile_b[k][x];
    __syncthreads();  // wait until everyone has finished with them
  }

  if (row < M && column < N) {
    int i = row * N + column;
    C[i] = beta == 0 ? alpha * sum : alpha * sum + beta * C[i];
  }
}
