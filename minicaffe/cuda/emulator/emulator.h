// What the emulator's parts tell each other: cuda_c.h, grid.cpp, memory.cpp and traffic.cpp.
#pragma once
#include <stddef.h>
#include <stdint.h>

struct dim3 {
  unsigned x, y, z;
};

// One compiled kernel. `_EmulatedKernel` in driver.py has the same fields.
struct EmulatedKernel {
  void (*run)(const char* packed_arguments);  // what one thread does
  const void* entry;                          // the kernel's own code, to look up its line
  const char* signature;                      // a kind and a size for each parameter
  const char* library;                        // its code and constants start here,
  const char* shared_begin;                   // and are followed by its __shared__ arrays
  const char* shared_end;
};

// What the last launch did. A step is a load, a store or a barrier. `Work` in runtime.py is alike.
struct Work {
  uint64_t steps, most_steps_of_a_thread, atomics;
  uint64_t bytes_read, bytes_written, bank_conflicts;  // as traffic.cpp counts them
};

enum class Access { read, write, atomic };

extern "C" {
void emulator_barrier(const char* file, int line);
void emulator_check(const void* address, size_t size, Access access, const void* code);
}
