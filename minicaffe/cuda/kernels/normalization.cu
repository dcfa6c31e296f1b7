// Local response normalisation and batch normalisation, on arrays of (outer, channels, inner),
// and layer normalisation, on the rows of a matrix.
#include "common.cuh"

// The places of the first and last of element i's neighbours, in the `size` channels around it.
struct Neighbours {
  int first, last;
};

__device__ __forceinline__ Neighbours neighbours(int i, int channels, int inner, int size) {
  int c = i / inner % channels;
  return {i - min(size / 2, c) * inner, i + min(size / 2, channels - 1 - c) * inner};
}

extern "C" __global__ void lrn_scale(int n, int channels, int inner, int size, Dtype alpha,
                                     Dtype bias, const Dtype* x, Dtype* scale) {
  GRID_STRIDE_LOOP(i, n) {
    Dtype sum = 0;
    Neighbours around = neighbours(i, channels, inner, size);
    for (int j = around.first; j <= around.last; j += inner) sum += x[j] * x[j];
    scale[i] = bias + alpha / size * sum;
  }
}

extern "C" __global__ void lrn(int n, Dtype beta, const Dtype* x, const Dtype* scale, Dtype* y) {
  GRID_STRIDE_LOOP(i, n) y[i] = x[i] * pow(scale[i], -beta);
}

extern "C" __global__ void lrn_gradient(int n, int channels, int inner, int size, Dtype alpha,
                                        Dtype beta, const Dtype* x, const Dtype* y,
                                        const Dtype* dy, const Dtype* scale, Dtype* dx) {
  GRID_STRIDE_LOOP(i, n) {
    Dtype sum = 0;
    Neighbours around = neighbours(i, channels, inner, size);
    for (int j = around.first; j <= around.last; j += inner) sum += dy[j] * y[j] / scale[j];
    dx[i] = dy[i] * pow(scale[i], -beta) - 2 * alpha * beta / size * x[i] * sum;
  }
}

// One block a channel. It reads the channel twice, because the mean of the squares less the square
// of the mean would lose a small variance to rounding.
extern "C" __global__ void batch_statistics(int channels, int outer, int inner, const Dtype* x,
                                            Dtype* means, Dtype* variances) {
  int c = blockIdx.x, count = outer * inner;
  Dtype sum = 0;
  BLOCK_STRIDE_LOOP(i, count) sum += x[in_channel(c, i, channels, inner)];
  Dtype mean = block_sum(sum) / max(count, 1);

  Dtype squares = 0;
  BLOCK_STRIDE_LOOP(i, count) {
    Dtype distance = x[in_channel(c, i, channels, inner)] - mean;
    squares += distance * distance;
  }
  Dtype variance = block_sum(squares) / max(count, 1);
  if (threadIdx.x == 0) {
    means[c] = mean;
    variances[c] = variance;
  }
}

extern "C" __global__ void inverse_deviation(int n, Dtype epsilon, const Dtype* variance,
                                             Dtype* inv_std) {
  GRID_STRIDE_LOOP(c, n) inv_std[c] = 1 / sqrt(variance[c] + epsilon);
}

// y = (x - mean)·inv_std·scale + bias. Any of mean, scale and bias may be null.
extern "C" __global__ void normalize(int n, int channels, int inner, const Dtype* x,
                                     const Dtype* mean, const Dtype* inv_std, const Dtype* scale,
                                     const Dtype* bias, Dtype* y) {
  GRID_STRIDE_LOOP(i, n) {
    int c = i / inner % channels;
    Dtype normalized = (x[i] - (mean ? mean[c] : 0)) * inv_std[c];
    y[i] = normalized * (scale ? scale[c] : 1) + (bias ? bias[c] : 0);
  }
}

// The same from stored statistics, in one launch. Caffe stores sums, which are divided by `count`,
// and a count of 0 makes them 0. If that would lose a variance, it sets off `alarm`, which the host
// raises as an error. Any of mean, count, scale and bias may be null.
extern "C" __global__ void normalize_stored(int n, int channels, int inner, Dtype epsilon,
                                            const Dtype* x, const Dtype* mean,
                                            const Dtype* variance, const Dtype* count,
                                            const Dtype* scale, const Dtype* bias, Dtype* y,
                                            int* alarm) {
  Dtype divisor = count ? *count : 1;
  auto stored = [=](const Dtype* sums, int c) { return sums && divisor ? sums[c] / divisor : 0; };
  GRID_STRIDE_LOOP(i, n) {
    int c = i / inner % channels;
    if (!divisor && variance[c]) atomicAdd(alarm, 1);
    Dtype normalized = (x[i] - stored(mean, c)) / sqrt(stored(variance, c) + epsilon);
    y[i] = normalized * (scale ? scale[c] : 1) + (bias ? bias[c] : 0);
  }
}

// Take out of dy what normalising undoes. `shift` and `stretch` are each channel's sums of dy and
// of dy·normalized.
extern "C" __global__ void through_statistics(int n, int channels, int inner,
                                              const Dtype* normalized, const Dtype* dy,
                                              const Dtype* shift, const Dtype* stretch,
                                              Dtype* rest) {
  GRID_STRIDE_LOOP(i, n) {
    int c = i / inner % channels;
    rest[i] = dy[i] - (shift[c] + normalized[i] * stretch[c]) / (n / channels);
  }
}

// One thread a row. gamma and beta may be null.
extern "C" __global__ void layer_norm(int rows, int length, Dtype epsilon, const Dtype* X,
                                      const Dtype* gamma, const Dtype* beta, Dtype* Y, Dtype* mean,
                                      Dtype* std) {
  GRID_STRIDE_LOOP(row, rows) {
    const Dtype* x = X + row * length;
    double sum = 0, squares = 0;
    for (int j = 0; j < length; j++) sum += x[j];
    Dtype m = mean[row] = sum / length;
    for (int j = 0; j < length; j++) squares += (x[j] - m) * (x[j] - m);
    Dtype s = std[row] = sqrt(squares / length + epsilon);
    for (int j = 0; j < length; j++)
      Y[row * length + j] = gamma ? (x[j] - m) / s * gamma[j] + beta[j] : (x[j] - m) / s;
  }
}

// One thread a row. gamma may be null.
extern "C" __global__ void layer_norm_gradient(int rows, int length, const Dtype* dy,
                                               const Dtype* mean, const Dtype* std, const Dtype* x,
                                               const Dtype* gamma, Dtype* dx) {
  GRID_STRIDE_LOOP(row, rows) {
    double shift = 0, stretch = 0;
    for (int j = 0, i = row * length; j < length; j++, i++) {
      dx[i] = gamma ? dy[i] * gamma[j] : dy[i];
      shift += dx[i];
      stretch += dx[i] * (x[i] - mean[row]) / std[row];
    }
    for (int j = 0, i = row * length; j < length; j++, i++)
      dx[i] = (dx[i] - (shift + (x[i] - mean[row]) / std[row] * stretch) / length) / std[row];
  }
}

// One thread a column.
extern "C" __global__ void layer_norm_affine_gradient(int length, int rows, const Dtype* dy,
                                                      const Dtype* mean, const Dtype* std,
                                                      const Dtype* x, Dtype* dgamma, Dtype* dbeta) {
  GRID_STRIDE_LOOP(j, length) {
    double shift = 0, stretch = 0;
    for (int row = 0, i = j; row < rows; row++, i += length) {
      shift += dy[i];
      stretch += dy[i] * (x[i] - mean[row]) / std[row];
    }
    dgamma[j] = stretch;
    dbeta[j] = shift;
  }
}
