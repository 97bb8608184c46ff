#include "allocators/glibc/layout.hpp"

namespace memwalk::glibc {

std::vector<Layout> Layout::candidates(unsigned word) {
  if (word == 8) {
    return {
        {.word = 8, .alignment = 16, .fastbins = 16, .fastbinCount = 10},  // 2.27 to 2.42
        {.word = 8, .alignment = 16, .fastbins = 8, .fastbinCount = 10},   // to 2.26
        {.word = 8, .alignment = 16, .fastbins = 8, .fastbinCount = 0},    // from 2.43
    };
  }
  return {
      {.word = 4, .alignment = 16, .fastbins = 12, .fastbinCount = 11},  // 2.27 to 2.42
      {.word = 4, .alignment = 16, .fastbins = 8, .fastbinCount = 11},   // 2.26
      {.word = 4, .alignment = 8, .fastbins = 8, .fastbinCount = 10},    // to 2.25
      {.word = 4, .alignment = 16, .fastbins = 8, .fastbinCount = 0},    // from 2.43
  };
}

}  // namespace memwalk::glibc
