// Device memory, and the checks on every load and store that a kernel makes.
//
// With -fsanitize=thread, g++ puts a call such as __tsan_read4(address) before each load and
// store. Those calls are meant for a library of its own. We define them instead, at the bottom.
#include <string.h>
#include <sys/mman.h>

#include <map>

#include "grid.cpp"

namespace {

// Who last touched a word of memory, and when.
struct Touch {
  uint64_t phase : 52;
  uint64_t thread : 11;
  uint64_t atomic : 1;
};
constexpr int SEVERAL_THREADS = MAX_THREADS;

struct History {
  Touch write, read;
};

// An allocation, or a kernel file's __shared__ arrays.
struct Region {
  const char* begin;
  size_t size;
  History* history;  // one entry a word, then one a byte for types such as bool; null once freed

  size_t history_bytes() const { return (size / 4 + 1 + size) * sizeof(History); }
  bool holds(const char* address, size_t bytes) const {
    return address >= begin && address + bytes <= begin + size;
  }
};

// Unused addresses on both sides of an allocation, so that an overrun does not land in the next.
constexpr size_t MARGIN = 64 * 1024;

std::map<const char*, Region> allocations;  // by the end of the margin that follows each
std::map<const char*, Region> shared_regions;

// The system backs these zeroed pages with memory only when they are touched.
void* map_pages(size_t bytes, int rights = PROT_READ | PROT_WRITE, const void* fixed = nullptr) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (fixed ? MAP_FIXED : 0);
  void* pages = mmap(const_cast<void*>(fixed), bytes, rights, flags, -1, 0);
  return pages == MAP_FAILED ? nullptr : pages;
}

Region new_region(const char* begin, size_t size) {
  Region region = {begin, size, nullptr};
  region.history = static_cast<History*>(map_pages(region.history_bytes()));
  return region;
}

// The allocation that `address` is in or close to, if there is one.
Region* allocation_near(const char* address) {
  auto found = allocations.upper_bound(address);
  bool near = found != allocations.end() && address >= found->second.begin - MARGIN;
  return near ? &found->second : nullptr;
}

Region& shared_region() {
  Region& region = shared_regions[kernel->shared_begin];
  if (!region.history)
    region = new_region(kernel->shared_begin, kernel->shared_end - kernel->shared_begin);
  return region;
}

// Say why these bytes are not a part of `region`, or return null if they are.
const char* misuse(const Region* region, const char* address, size_t size) {
  static char text[120];
  if (!region) return "memory that is not the device's (a host pointer, or a wild index)";
  if (!region->history) return "freed memory";
  if (region->holds(address, size)) return nullptr;
  snprintf(text, sizeof text, "%zu bytes out of bounds, at offset %td of an allocation of %zu",
           size, address - region->begin, region->size);
  return text;
}

// Could a GPU have made the `earlier` touch at the same time as the running thread's?
bool is_concurrent(Touch earlier, bool shared) {
  bool other_thread = earlier.phase == phase && earlier.thread != running;
  bool other_block = earlier.phase >= launch_start && earlier.phase < block_start;
  return other_thread || (other_block && !shared);
}

// Two concurrent touches are a race, unless both are reads or both are atomic.
void check_for_race(History& history, Access access, bool shared, const void* code) {
  bool atomic = access == Access::atomic;
  if (shared && access != Access::write && history.write.phase < block_start)
    fault("read of __shared__ memory before it is written (a missing __syncthreads()?)", code);
  bool after_write = is_concurrent(history.write, shared) && !(atomic && history.write.atomic);
  bool after_read = is_concurrent(history.read, shared) && access != Access::read;
  if (after_write || after_read)
    fault(shared ? "race on __shared__ memory (a missing __syncthreads()?)"
                 : "race on global memory (two threads use one element, and one writes it)",
          code);

  Touch& last = access == Access::read ? history.read : history.write;
  if (is_concurrent(last, shared))
    last.thread = SEVERAL_THREADS;
  else
    last = {phase, uint64_t(running), atomic};
}

}  // namespace

extern "C" {

void emulator_check(const void* pointer, size_t size, Access access, const void* code) {
  const char* address = static_cast<const char*>(pointer);
  bool is_local = address >= stacks[running] && address < stacks[running] + STACK_BYTES;
  bool is_constant = address >= kernel->library && address < kernel->shared_begin;
  if (is_local || (is_constant && access == Access::read)) return;
  count_step();
  emulator_work.atomics += access == Access::atomic;

  bool shared = address >= kernel->shared_begin && address + size <= kernel->shared_end;
  Region* region = shared ? &shared_region() : allocation_near(address);
  if (const char* problem = misuse(region, address, size)) {
    char what[200];
    snprintf(what, sizeof what, "%s of %s", access == Access::read ? "read" : "write", problem);
    fault(what, code);
  }

  size_t offset = address - region->begin;
  History* history = region->history + (size < 4 ? region->size / 4 + 1 + offset : offset / 4);
  for (size_t word = 0; word * 4 < size; word++)
    check_for_race(history[word], access, shared, code);
  note_access(emulator_work, running, code, shared, access, address, size);
}

// Return new device memory, or null if there is none.
const char* emulator_allocate(size_t size) {
  char* pages = static_cast<char*>(map_pages(size + 2 * MARGIN));
  if (!pages) return nullptr;
  Region region = new_region(pages + MARGIN, size);
  if (!region.history) return nullptr;
  memset(pages + MARGIN, 0xff, size);  // NaNs, so that a value that was never written shows
  allocations[pages + size + 2 * MARGIN] = region;
  return region.begin;
}

// Give the memory back but keep its addresses, so that a later use of them is recognised.
void emulator_free(const char* address) {
  Region* region = allocation_near(address);
  map_pages(region->size + 2 * MARGIN, PROT_NONE, region->begin - MARGIN);
  munmap(region->history, region->history_bytes());
  region->history = nullptr;
}

// Check bytes that a copy or cuBLAS is about to use. Return null, or else what is wrong with them.
const char* emulator_misuse(const char* address, size_t size, bool may_be_host) {
  Region* region = allocation_near(address);
  return !region && may_be_host ? nullptr : misuse(region, address, size);
}

#define CALLER __builtin_return_address(0)
#define HOOKS(size)                                                                  \
  void __tsan_read##size(void* at) { emulator_check(at, size, Access::read, CALLER); } \
  void __tsan_write##size(void* at) { emulator_check(at, size, Access::write, CALLER); }
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
void __tsan_read_range(void* at, size_t size) { emulator_check(at, size, Access::read, CALLER); }
void __tsan_write_range(void* at, size_t size) { emulator_check(at, size, Access::write, CALLER); }
void __tsan_init() {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit() {}

// The other -fsanitize options call these when they find something.
void __ubsan_handle_out_of_bounds() { fault("array index out of bounds", CALLER); }
void __ubsan_handle_type_mismatch_v1() { fault("misaligned address", CALLER); }
void __ubsan_handle_divrem_overflow() { fault("integer division by zero", CALLER); }

}  // extern "C"
