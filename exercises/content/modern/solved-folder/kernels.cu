// The code that runs on the GPU, in CUDA C. gpu.py compiles this file and launches its kernels.

// A shape, or strides. A tensor with fewer than four axes gets more in front, of length 1.
struct Axes {
  int at[4];
};

// Where is the i-th element of a tensor, counting row by row? Peel off one index at a time.
__device__ int place(int i, Axes shape, Axes strides) {
  int offset = 0;
  for (int axis = 3; axis >= 0; axis--) {
    offset += i % shape.at[axis] * strides.at[axis];
    i /= shape.at[axis];
  }
  return offset;
}

// In the order of FUNCTIONS in gpu.py. Those before EXP take two inputs.
enum Function { ADD, SUB, MUL, DIV, GREATER, EQUAL, EXP, LOG, TANH, SQRT, RELU, SIGMOID };

__device__ float apply(int function, float a, float b) {
  switch (function) {
    case ADD: return a + b;
    case SUB: return a - b;
    case MUL: return a * b;
    case DIV: return a / b;
    case GREATER: return a > b;
    case EQUAL: return a == b;
    case EXP: return expf(a);
    case LOG: return logf(a);
    case TANH: return tanhf(a);
    case SQRT: return sqrtf(a);
    case RELU: return fmaxf(a, 0);
    default: return 1 / (1 + expf(-a));
  }
}

// One thread for each element of y. Strides of 0 do the broadcasting.
__global__ void elementwise(int function, int n, Axes shape, float* y, const float* a,
                            Axes a_strides, const float* b, Axes b_strides) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;  // the last block has threads to spare
  float second = function < EXP ? b[place(i, shape, b_strides)] : 0;
  y[i] = apply(function, a[place(i, shape, a_strides)], second);
}

__device__ float combine(int is_max, float a, float b) {
  return is_max ? fmaxf(a, b) : a + b;
}

// One block for each row along x's last axis. The block's size is a power of two, up to 256.
__global__ void reduce(int is_max, Axes shape, float* y, const float* x, Axes strides) {
  __shared__ float partial[256];
  int t = threadIdx.x, length = shape.at[3];
  const float* row = x + place(blockIdx.x * length, shape, strides);

  // Neighbouring threads read neighbouring elements.
  float mine = is_max ? -INFINITY : 0;
  for (int j = t; j < length; j += blockDim.x) mine = combine(is_max, mine, row[j * strides.at[3]]);
  partial[t] = mine;

  // In each round, half of the threads that are left take in a value from the other half.
  for (int half = blockDim.x / 2; half > 0; half /= 2) {
    __syncthreads();  // the last round's values must be there
    if (t < half) partial[t] = combine(is_max, partial[t], partial[t + half]);
  }
  if (t == 0) y[blockIdx.x] = partial[0];
}

#define TILE 16

// c = a b, where a is M x K and b is K x N. A block of TILE x TILE threads makes one tile of c.
__global__ void matmul(int M, int N, int K, float* c, const float* a, int a_down, int a_across,
                       const float* b, int b_down, int b_across) {
  __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y;  // x runs along a row, so that a warp's reads are together
  int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;

  float sum = 0;
  for (int start = 0; start < K; start += TILE) {
    // Past the edge a tile holds zeros. Every thread stays, since the others need its loads.
    a_tile[y][x] = row < M && start + x < K ? a[row * a_down + (start + x) * a_across] : 0;
    b_tile[y][x] = start + y < K && column < N ? b[(start + y) * b_down + column * b_across] : 0;
    __syncthreads();  // wait until the tiles are full
    for (int k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
    __syncthreads();  // wait until everyone has finished with them
  }
  if (row < M && column < N) c[row * N + column] = sum;
}

#define KEYS 32

#define WIDEST 64

// softmax(q kT) v, where each is B x T x d. One thread for each query, and blockIdx.y counts to B.
// The scores never leave a thread's own variables.
__global__ void attention(int T, int d, int causal, float* y, const float* q, const float* k,
                          const float* v) {
  __shared__ float keys[KEYS * WIDEST], values[KEYS * WIDEST];
  int first = blockIdx.x * blockDim.x, i = first + threadIdx.x, base = blockIdx.y * T * d;

  float query[WIDEST], mixed[WIDEST], largest = -INFINITY, total = 0;
  for (int c = 0; c < d; c++) {
    query[c] = i < T ? q[base + i * d + c] : 0;
    mixed[c] = 0;
  }

  int end = causal ? min(T, first + (int)blockDim.x) : T;  // the same for the whole block
  for (int start = 0; start < end; start += KEYS) {
    // The tile's rows lie end to end, so the threads copy it as one run of numbers.
    int count = min(KEYS, T - start);
    for (int n = threadIdx.x; n < count * d; n += blockDim.x) {
      keys[n] = k[base + start * d + n];
      values[n] = v[base + start * d + n];
    }
    __syncthreads();  // wait until the keys and values are there

    for (int j = 0; j < count && !(causal && start + j > i); j++) {
      float score = 0;
      for (int c = 0; c < d; c++) score += query[c] * keys[j * d + c];
      float new_largest = fmaxf(largest, score);
      float shrink = expf(largest - new_largest), weight = expf(score - new_largest);
      total = total * shrink + weight;
      for (int c = 0; c < d; c++) mixed[c] = mixed[c] * shrink + weight * values[j * d + c];
      largest = new_largest;
    }
    __syncthreads();  // wait until every query has seen them
  }

  if (i >= T) return;
  for (int c = 0; c < d; c++) y[base + i * d + c] = mixed[c] / total;
}
