// A mock of cuBLAS, compiled against the real cublas_v2.h. The products follow its manual.
#include <cublas_v2.h>
#include <stdlib.h>

extern "C" bool mock_is_ready(cudaStream_t);
extern "C" long mock_count(const char*, long);

struct cublasContext {
  cudaStream_t stream = nullptr;
  cublasMath_t mode = CUBLAS_TF32_TENSOR_OP_MATH;  // so that leaving it as it is fails
};

template <class T>
cublasStatus_t gemm(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m,
                    int n, int k, const T* alpha, const T* A, int lda, const T* B, int ldb,
                    const T* beta, T* C, int ldc, long long stride_a = 0,
                    long long stride_b = 0, long long stride_c = 0, int count = 1) {
  if (!mock_is_ready(handle->stream) || handle->mode != CUBLAS_DEFAULT_MATH)
    return CUBLAS_STATUS_NOT_INITIALIZED;
  bool ta = transa == CUBLAS_OP_T, tb = transb == CUBLAS_OP_T;
  if (lda < (ta ? k : m) || ldb < (tb ? n : k) || ldc < m) return CUBLAS_STATUS_INVALID_VALUE;
  mock_count("cuBLAS calls", 1);
  if (getenv("MOCK_DRY")) return CUBLAS_STATUS_SUCCESS;
  for (; count > 0; count--, A += stride_a, B += stride_b, C += stride_c)
    for (int at = 0; at < m * n; at++) {
      int i = at % m, j = at / m;
      double sum = 0;
      for (int l = 0; l < k; l++)
        sum += double(A[ta ? l + i * lda : i + l * lda]) * B[tb ? j + l * ldb : l + j * ldb];
      C[i + j * ldc] = *alpha * sum + (*beta == 0 ? 0 : *beta * C[i + j * ldc]);
    }
  return CUBLAS_STATUS_SUCCESS;
}

#define PRODUCTS(T, S)                                                                            \
  cublasStatus_t cublas##S##gemm_v2(cublasHandle_t h, cublasOperation_t ta, cublasOperation_t tb, \
                                    int m, int n, int k, const T* alpha, const T* A, int lda,     \
                                    const T* B, int ldb, const T* beta, T* C, int ldc) {          \
    return gemm(h, ta, tb, m, n, k, alpha, A, lda, B, ldb, beta, C, ldc);                         \
  }                                                                                               \
  cublasStatus_t cublas##S##gemmStridedBatched(                                                   \
      cublasHandle_t h, cublasOperation_t ta, cublasOperation_t tb, int m, int n, int k,          \
      const T* alpha, const T* A, int lda, long long sa, const T* B, int ldb, long long sb,       \
      const T* beta, T* C, int ldc, long long sc, int count) {                                    \
    return gemm(h, ta, tb, m, n, k, alpha, A, lda, B, ldb, beta, C, ldc, sa, sb, sc, count);      \
  }
PRODUCTS(float, S)
PRODUCTS(double, D)

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  handle->mode = mode;
  return CUBLAS_STATUS_SUCCESS;
}

const char* cublasGetStatusName(cublasStatus_t status) {
  return status == CUBLAS_STATUS_INVALID_VALUE ? "CUBLAS_STATUS_INVALID_VALUE" : "another status";
}
