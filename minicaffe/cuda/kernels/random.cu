// Random numbers from Philox 4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).
//
// An ordinary generator steps from one state to the next, which a million threads cannot share.
// A counter-based one has no state: number i is the index i, scrambled under a key.
#include "common.cuh"

struct Bits {
  unsigned a, b, c, d;
};

__device__ __forceinline__ Bits philox(unsigned index, unsigned long long key) {
  Bits x = {index, 0, 0, 0};
  unsigned low = key, high = key >> 32;
  for (int round = 0; round < 10; round++) {
    unsigned long long p = 0xD2511F53ull * x.a, q = 0xCD9E8D57ull * x.c;
    x = {unsigned(q >> 32) ^ x.b ^ low, unsigned(q), unsigned(p >> 32) ^ x.d ^ high, unsigned(p)};
    low += 0x9E3779B9;
    high += 0xBB67AE85;
  }
  return x;
}

// A number in [0, 1), from as many of these 64 bits as a Dtype has room for.
__device__ __forceinline__ Dtype fraction(unsigned high, unsigned low) {
  constexpr int digits = sizeof(Dtype) == 4 ? 24 : 53;
  unsigned long long bits = (unsigned long long)high << 32 | low;
  return Dtype(bits >> (64 - digits)) / Dtype(1ull << digits);
}

extern "C" __global__ void uniform(int n, Dtype low, Dtype high, Dtype* y, unsigned long long key) {
  GRID_STRIDE_LOOP(i, n) {
    Bits bits = philox(i, key);
    y[i] = min(low + (high - low) * fraction(bits.a, bits.b), high);
  }
}

// Box and Muller's method: a point at a random angle, at a distance drawn to suit.
extern "C" __global__ void gaussian(int n, Dtype mean, Dtype deviation, Dtype* y,
                                    unsigned long long key) {
  GRID_STRIDE_LOOP(i, n) {
    Bits bits = philox(i, key);
    Dtype distance = sqrt(-2 * log(1 - fraction(bits.a, bits.b)));
    Dtype angle = Dtype(6.283185307179586) * fraction(bits.c, bits.d);
    y[i] = mean + deviation * distance * cos(angle);
  }
}

extern "C" __global__ void bernoulli(int n, double p, Other* y, unsigned long long key) {
  GRID_STRIDE_LOOP(i, n) y[i] = philox(i, key).a < p * 4294967296.0;
}
