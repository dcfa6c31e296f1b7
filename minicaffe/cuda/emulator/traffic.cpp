// What a launch would cost a GPU's memory. This is a model, and it has no caches and no clock.
//
// A GPU runs the threads of a block in warps of 32, which take each instruction together. So it
// serves one request for a whole warp, and the cost depends on how the 32 addresses lie:
//
//   Global memory moves whole sectors of 32 bytes, each once for each request that touches it.
//   Shared memory is 32 banks, with word w in bank w % 32. A bank gives one word at a time.
//
// The emulator's threads run one after another. So it notes their addresses until the warp has
// paused, and then takes the n-th time that each thread ran an instruction as one request.
#include <algorithm>
#include <unordered_map>
#include <vector>

#include "emulator.h"

namespace {

constexpr int WARP = 32, SECTOR_BYTES = 32, BANKS = 32, WORD_BYTES = 4;
constexpr size_t MOST_NOTES = 1 << 18;  // or a kernel that loops for ever would fill the memory

// One load or store in the kernel's code, and the addresses that each thread of the warp gave it.
struct Instruction {
  Access access;
  size_t size;
  std::vector<uintptr_t> addresses[WARP];
};

// By their place in the code. One that is in a helper function may meet both kinds of memory.
std::unordered_map<const void*, Instruction> on_global, on_shared;

uint64_t& bytes_of(Work& work, Access access) {
  return access == Access::read ? work.bytes_read : work.bytes_written;
}

void note_access(Work& work, int thread, const void* code, bool shared, Access access,
                 const void* address, size_t size) {
  Instruction& instruction = (shared ? on_shared : on_global)[code];
  instruction.access = access;
  instruction.size = size;
  auto& addresses = instruction.addresses[thread % WARP];
  if (addresses.size() < MOST_NOTES)
    addresses.push_back(uintptr_t(address));
  else if (!shared)
    bytes_of(work, access) += SECTOR_BYTES;  // as if no other thread shared its sector
}

// Call `serve` with the different sectors or words of each request, and forget the addresses.
template <size_t unit, class Serve> void for_each_request(Instruction& instruction, Serve serve) {
  static std::vector<uintptr_t> units;
  for (size_t turn = 0;; turn++) {
    units.clear();
    for (const auto& addresses : instruction.addresses) {
      if (turn >= addresses.size()) continue;
      uintptr_t last = (addresses[turn] + instruction.size - 1) / unit;
      for (uintptr_t one = addresses[turn] / unit; one <= last; one++)
        if (units.empty() || units.back() != one) units.push_back(one);
    }
    if (units.empty()) break;
    if (!std::is_sorted(units.begin(), units.end())) {
      std::sort(units.begin(), units.end());
      units.erase(std::unique(units.begin(), units.end()), units.end());
    }
    serve(units);
  }
  for (auto& addresses : instruction.addresses) addresses.clear();
}

// Add up the requests of the warp that has just paused.
void count_traffic(Work& work) {
  for (auto& [code, instruction] : on_global) {
    uint64_t& bytes = bytes_of(work, instruction.access);
    for_each_request<SECTOR_BYTES>(instruction, [&](const auto& sectors) {
      bytes += sectors.size() * SECTOR_BYTES;
    });
  }
  for (auto& [code, instruction] : on_shared)
    for_each_request<WORD_BYTES>(instruction, [&](const auto& words) {
      size_t in_bank[BANKS] = {}, rounds = 0;
      for (uintptr_t word : words) rounds = std::max(rounds, ++in_bank[word % BANKS]);
      // 32 doubles are 64 words, which take two rounds however they lie.
      work.bank_conflicts += rounds - (words.size() + BANKS - 1) / BANKS;
    });
}

void forget_traffic() {
  on_global.clear();
  on_shared.clear();
}

}  // namespace
