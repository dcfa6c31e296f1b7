// Find the race in gemm
//
// Each block of TILE x TILE threads (16 x 16) computes one tile of C, an element a thread. Reading A
// and B from the GPU's main memory is slow. So the block goes along K a tile at a time: each thread
// copies one value of A and one of B into shared memory, and then uses 16 of each that the others
// copied.
//
// It is right when K is at most 16. For a larger K, a real GPU gives an answer that is wrong now and
// then. Run the check to see what the emulator says, and mend it.
//
//     element(X, transposed, rows, columns, row, column)    one value of op(X), or 0 beyond its edge
//
// Check:  python -m exercises check cuda-race
// Stuck:  python -m exercises hint cuda-race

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
