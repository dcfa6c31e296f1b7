// Lets g++ read CUDA C, which is C++ with a few more words. Each word is defined here.
#pragma once
#include <math.h>

#include "emulator.h"

// These say where a function runs. Here, everything runs on the CPU.
#define __global__
#define __device__
#define __host__
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)

// Each block has its own __shared__ arrays. Blocks run one at a time, so they can all use one copy.
#define __shared__ static

// A thread's place in the grid. grid.cpp sets these before it lets a thread run.
extern "C" const dim3 threadIdx, blockIdx, blockDim, gridDim;

#define __syncthreads() emulator_barrier(__FILE__, __LINE__)

template <class T> T min(T a, T b) { return b < a ? b : a; }
template <class T> T max(T a, T b) { return a < b ? b : a; }

// nvcc also takes these pairs of types. A thread's indexes are unsigned.
#define EITHER_WAY(name, Narrow, Wide)                            \
  inline Wide name(Narrow a, Wide b) { return name(Wide(a), b); } \
  inline Wide name(Wide a, Narrow b) { return name(a, Wide(b)); }
EITHER_WAY(min, int, unsigned) EITHER_WAY(min, float, double)
EITHER_WAY(max, int, unsigned) EITHER_WAY(max, float, double)

// g++ would take fmax(x, 0.0) for a float x. nvcc has that only for the host.
#define BOTH_OF_ONE_TYPE(name)                                                          \
  double name(float, double) __attribute__((error("a float needs a float: write 0.0f"))); \
  double name(double, float) __attribute__((error("a float needs a float: write 0.0f")));
BOTH_OF_ONE_TYPE(fmax) BOTH_OF_ONE_TYPE(fmin)

// CUDA's intrinsics. A card gives up some accuracy for speed in many of them, and here they have
// that of the ordinary functions. They are macros because math.h declares some of these names for
// its own use, and which ones depends on its version.
#define __expf(x) expf(x)
#define __exp10f(x) exp10f(x)
#define __logf(x) logf(x)
#define __log2f(x) log2f(x)
#define __log10f(x) log10f(x)
#define __sinf(x) sinf(x)
#define __cosf(x) cosf(x)
#define __tanf(x) tanf(x)
#define __tanhf(x) tanhf(x)
#define __sincosf(x, sine, cosine) emulator::sine_and_cosine(x, sine, cosine)
#define __powf(x, y) exp2f(float(y) * log2f(x))  // as on a card, so a negative x gives nan
#define __saturatef(x) fminf(fmaxf(x, 0), 1)     // nan gives 0
#define __fdividef(x, y) (float(x) / float(y))
#define rsqrtf(x) (1 / sqrtf(x))
#define rsqrt(x) (1 / sqrt(x))

// "rn" means that the result is rounded to the nearest float, as in ordinary arithmetic.
#define __fadd_rn(x, y) (float(x) + float(y))
#define __fsub_rn(x, y) (float(x) - float(y))
#define __fmul_rn(x, y) (float(x) * float(y))
#define __fdiv_rn(x, y) (float(x) / float(y))
#define __fmaf_rn(x, y, z) fmaf(x, y, z)
#define __frcp_rn(x) (1 / float(x))
#define __fsqrt_rn(x) sqrtf(x)
#define __frsqrt_rn(x) float(1 / sqrt(double(x)))

// These two are inlined, so that their loads and stores are checked and counted as the kernel's own.
template <class T> __forceinline__ T __ldg(const T* address) { return *address; }

namespace emulator {
__forceinline__ void sine_and_cosine(float x, float* sine, float* cosine) {
  *sine = sinf(x);
  *cosine = cosf(x);
}
}  // namespace emulator

// Marks the emulator's own code, whose loads and stores are not the kernel's.
#define UNCHECKED __attribute__((no_sanitize("thread"), noinline))

// Threads change places only at a barrier, so nothing can come between this read and this write.
template <class T, class Value> UNCHECKED T atomicAdd(T* address, Value value) {
  emulator_check(address, sizeof(T), Access::atomic, __builtin_return_address(0));
  T old = *address;
  *address = old + value;
  return old;
}

namespace emulator {

// A launch hands over its arguments as one run of bytes, laid out like the fields of a struct.
template <class T> UNCHECKED T unpack(const char* packed, size_t& offset) {
  offset = (offset + alignof(T) - 1) / alignof(T) * alignof(T);
  T value;
  __builtin_memcpy(&value, packed + offset, sizeof(T));
  offset += sizeof(T);
  return value;
}

// The kinds of parameter: pointer, floating point, integer, and struct.
template <class T> constexpr char kind = __is_class(T) ? 's' : 'i';
template <class T> constexpr char kind<T*> = 'P';
template <> constexpr char kind<float> = 'f';
template <> constexpr char kind<double> = 'f';

// Works out, from a kernel's type, how to call it and how to describe its parameters.
template <auto kernel> struct Wrapper;
template <class... Parameters, void (*kernel)(Parameters...)> struct Wrapper<kernel> {
  static constexpr char signature[][2] = {{kind<Parameters>, char(sizeof(Parameters))}..., {}};

  Wrapper(Parameters... arguments) { kernel(arguments...); }

  static void run(const char* packed) {
    size_t offset = 0;
    // Only between braces does C++ promise to work out arguments from left to right.
    Wrapper{unpack<Parameters>(packed, offset)...};
  }
};

}  // namespace emulator

// The linker marks where a library starts, and where its static variables lie.
extern "C" __attribute__((visibility("hidden"))) const char __ehdr_start[], __bss_start[], _end[];

#define EXPORT_KERNEL(name)                                                              \
  extern "C" const EmulatedKernel emulated_##name = {                                    \
      emulator::Wrapper<name>::run, (const void*)name, emulator::Wrapper<name>::signature[0], \
      __ehdr_start, __bss_start, _end};
