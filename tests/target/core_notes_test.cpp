#include "target/core/core_notes.hpp"

#include <elf.h>
#include <gtest/gtest.h>

namespace memwalk {
namespace {

TEST(CoreNotes, AThreadWhoseNoteIsCutShortHasRoomForEveryRegister) {
  Target target{.arch = archOfMachine(EM_X86_64, 8)};
  const std::vector<std::byte> cut(target.arch->coreNotes.registers + 132, std::byte{1});
  readCoreNotes({{.owner = "CORE", .type = NT_PRSTATUS, .data = cut}}, target);
  ASSERT_EQ(target.threads.size(), 1U);
  EXPECT_EQ(target.threads.front().registers().general.size(), 27U * 8);
}

}  // namespace
}  // namespace memwalk
